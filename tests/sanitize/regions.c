/* Planted bugs in OpenMP regions, each beside a right use of the same kind. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int size = 100;
static volatile double sink;
static int table[100];
#pragma omp declare target
int counters[4];
#pragma omp end declare target

struct vector {
    int length;
    double *values;
};

static void forgets_a_member(int n)
{
    double *values = calloc(n, sizeof(double)); // finds missing-map
    struct vector v = {n, values};
#pragma omp target map(v)
    v.values[3] = 1; // finds missing-map
#pragma omp target map(v) map(v.values[0:n])
    v.values[3] = 1;
    free(values);
}

static void forgets_a_pointer(int n)
{
    int on_stack[100] = {0}, sum = 0;
    int *volatile pointers[] = {table, on_stack};
    struct { int *to_static, *to_stack; } pair = {pointers[0], pointers[1]};
#pragma omp target map(sum) map(to : pair)
    sum = pair.to_static[n - 1]; // finds missing-map table
#pragma omp target map(to : pair)
    pair.to_stack[n - 1] = 1; // finds missing-map
    sink = sum;
}

static void leaves_its_section(int n)
{
    int *data = calloc(2 * n, sizeof(int)), sum = 0;
#pragma omp target teams distribute parallel for map(data[0:n])
    for (int i = 0; i <= n; i++)
        data[i] = i; // finds out-of-bounds
#pragma omp target map(to : data[10:n]) map(sum)
    sum = data[n / 11]; // finds out-of-bounds
#pragma omp target map(data[0:n])
    memset(data, 1, 2 * n * sizeof(int)); // finds out-of-bounds
#pragma omp target teams distribute parallel for map(to : data[10:n]) reduction(+ : sum)
    for (int i = 10; i < n + 10; i++)
        sum += data[i] & 1;
    sink = sum;
    free(data);
}

static void forgets_an_update(int n)
{
    double *data = calloc(n, sizeof(double));
#pragma omp target data map(data[0:n])
    {
#pragma omp target
        for (int i = 0; i < n / 2; i++)
            data[i] = i + 1;
        sink = data[n - 1];
        sink = data[5]; // finds stale-read
#pragma omp target update from(data[0:10])
        sink = data[6];
        sink = data[10]; // finds stale-read
        *(volatile double *)&data[11] = 0;
        sink = data[11];
#pragma omp target map(data[0:n])
        data[20] = -1;
        sink = data[20]; // finds stale-read
    }
    sink = data[21];
    free(data);
}

static void forgets_to_copy_back(int n)
{
    int result = 0, *scratch = calloc(n, sizeof(int));
#pragma omp target map(to : result) map(alloc : scratch[0:n])
    result = scratch[9] = n;
    sink = result; // finds stale-read
    free(scratch);
    int *volatile reused = calloc(n, sizeof(int));
    sink = reused[9];
    free(reused);
#pragma omp target
    counters[1] = n;
    sink = counters[1]; // finds stale-read counters
#pragma omp target update from(counters)
    sink = counters[1];
}

static void allocates_in_a_region(int n)
{
    int last = 0;
#pragma omp target map(from : last)
    {
        int *volatile own = malloc(n * sizeof(int));
        own[n - 1] = n;
        last = own[n - 1];
        free(own);
    }
    sink = last;
}

int main(void)
{
    forgets_a_member(size);
    forgets_a_pointer(size);
    leaves_its_section(size);
    forgets_an_update(size);
    forgets_to_copy_back(size);
    allocates_in_a_region(size);
    puts("ended well");
    return 0;
}
