/* Arrays of pointers, whose rows gcc maps without attaching them. Each -D chooses one way to do that.
 * With -DATTACHED it needs no attachment, and with -DBY_HAND it attaches them itself. With
 * -DASSOCIATES the device cannot share memory. */
#include "memory.h"

enum { ROWS = 4, N = 8 };

struct Matrix { long columns; double **rows; };
struct Row { double *values; long length; };

#pragma omp declare target
__attribute__((noinline)) static void add_to_row(double *row, int n) {
    for (int j = 0; j < n; j++)
        row[j] += j;
}
#pragma omp end declare target

int main(int count, char **unused) {
    device_shares_memory();
    int first = count, last = count + 1, n = N * count;
    double *rows[ROWS], **table = rows;
    for (int i = 0; i < ROWS; i++)
        rows[i] = calloc(N, sizeof(double));

#ifdef ASSOCIATES
    static int associated;
    CHECK(omp_target_associate_ptr(&associated, omp_target_alloc(sizeof(int), 0), sizeof(int), 0, 0) == 0);
#endif

#if defined ON_REGION
#pragma omp target map(rows[1][0 : N])
    for (int j = 0; j < N; j++)
        rows[1][j] += j;
    last = 1;
#elif defined ON_PARALLEL_REGION
#pragma omp target teams distribute parallel for map(table[1][2 : n - 2])
    for (int j = 2; j < n; j++)
        table[1][j] += j;
    last = 1;
#elif defined ATTACHED
    long places[N] = {0, 1, 2, 3, 4, 5, 6, 7};
    double *one = rows[1], *other = rows[2];
#pragma omp target data map(one[0 : n])
#pragma omp target teams distribute parallel for map(other[first : n - first])
    for (int j = first; j < n; j++)
        one[j] += j, other[places[j]] += j;
#elif defined PART_OF_STRUCT
    struct Row row = {rows[1], n};
#pragma omp target map(to : row.length) map(row.values[0 : n])
    for (int j = 0; j < row.length; j++)
        row.values[j] += j;
    last = 1;
#elif defined POINTED_STRUCT
    struct Row row = {rows[1], n}, *pointer = &row;
#pragma omp target map(pointer->values[0 : n])
    for (int j = 0; j < n; j++)
        pointer->values[j] += j;
    last = 1;
#elif defined BESIDE_ALIAS
    struct { double *values, *for_the_host; } row = {rows[1], rows[1]};
#pragma omp target map(row, row.values[0 : n])
    for (int j = 0; j < n; j++)
        row.values[j] += j;
    last = 1;
#elif defined HALO
#pragma omp target data map(rows[1][2 : 6])
#pragma omp target data map(table[2][2 : 6])
#pragma omp target
    for (int i = first; i <= last; i++)
        rows[i][5] = 5;
#elif defined ONE_CONSTANT
#pragma omp target data map(rows[1][2 : 6])
#pragma omp target
    for (int j = 2; j < n; j++)
        rows[1][j] += j;
    last = 1;
#elif defined IN_MEMBER
    struct { long length; double *halves[2]; } pairs[2] = {{}, {N, {rows[1], rows[2]}}};
#pragma omp target enter data map(to : pairs[1].halves[0][0 : n], pairs[1].halves[1][0 : n])
#pragma omp target teams distribute parallel for
    for (int j = 0; j < n; j++)
        pairs[first].halves[0][j] += j, pairs[first].halves[1][j] += j;
#pragma omp target exit data map(from : pairs[1].halves[0][0 : n], pairs[1].halves[1][0 : n])
#else
    struct Matrix matrix = {N, table};
#pragma omp target enter data map(to : table[0 : ROWS])
    for (int i = first; i <= last; i++) {
#pragma omp target enter data map(to : table[i][0 : n])
#ifdef BY_HAND
        double *row = table[i];
#pragma omp target
        table[i] = row;
#endif
    }
#if defined IN_LOOP
#pragma omp target teams distribute parallel for collapse(2)
    for (int i = first; i <= last; i++)
        for (int j = 0; j < n; j++)
            rows[i][j] += j;
#elif defined THROUGH_POINTER
#pragma omp target teams distribute parallel for
    for (int i = first; i <= last; i++)
        for (int j = 0; j < n; j++)
            table[i][j] += j;
#elif defined UNROLLED
#pragma omp target
    for (int i = 0; i < ROWS; i++)
        table[i][5] = 5;
#elif defined IN_LIBRARY
#pragma omp target
    for (int i = first; i <= last; i++)
        __builtin_memcpy(table[i], (double[N]){[5] = 5}, n * sizeof(double));
#elif defined STEPPING
#pragma omp target
    for (double **row = table + first; row <= table + last;)
        (*row++)[5] = 5;
#elif defined IN_CALLEE
#pragma omp target map(to : matrix)
    for (int i = first; i <= last; i++)
        add_to_row(matrix.rows[i], n);
#endif
    for (int i = first; i <= last; i++) {
#pragma omp target exit data map(from : table[i][0 : n])
    }
#endif

    for (int i = first; i <= last; i++)
        CHECK(rows[i][5] == 5);
    return 0;
}
