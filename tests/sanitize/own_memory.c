/* Planted bugs in regions that gcc runs in the device's own memory, and right code that needs that. */
#include <stdio.h>
#include <stdlib.h>

static volatile int size = 1024;
static volatile int sink;
#pragma omp declare target
int counters[4];
#pragma omp end declare target

static void leaves_its_section(int n)
{
    int *a = calloc(n, sizeof(int)), *b = calloc(n, sizeof(int));
#pragma omp target map(a[0:n], b[0:n])
    for (int i = 0; i <= n; i++) {
        a[i] = i; // finds out-of-bounds
        b[i] = -i; // finds out-of-bounds
    }
#pragma omp target map(a[0:n], b[0:n])
    a[0] = b[n / 2000 - 1]; // finds out-of-bounds
}

static void forgets_a_map(int n)
{
    int *a = calloc(n, sizeof(int)); // finds missing-map
    volatile size_t address = (size_t)a;
#pragma omp target
    for (int i = 0; i < n; i++)
        ((int *)address)[i] += n; // finds missing-map
}

static void forgets_an_update(int n)
{
    int *a = calloc(n, sizeof(int));
#pragma omp target enter data map(to : a[0:n])
#pragma omp target
    a[1] = a[2] = counters[3] = n;
    sink = a[1]; // finds stale-read
    sink = counters[3]; // finds stale-read counters
#pragma omp target exit data map(from : a[0:n])
    sink = a[2];
}

static int uses_scratch(int n)
{
    int scratch[64] = {0}, sum = 0;
    for (int round = 0; round < 2; round++) {
#pragma omp target map(to : scratch) map(sum)
        for (int i = 0; i < 64; i++)
            sum += scratch[i] += n;
    }
    return sum;
}

static __attribute__((noinline)) int reuses_the_stack(int n)
{
    char text[512];
    int length = snprintf(text, sizeof text, "%500d", n), sum = 0;
    for (int i = 0; i < length; i++)
        sum += text[i];
    return sum;
}

int main(void)
{
    int n = size;
    leaves_its_section(n);
    forgets_a_map(n);
    forgets_an_update(n);
    if (uses_scratch(n) == 128 * n && reuses_the_stack(n) > 0)
        puts("ended well");
    return 0;
}
