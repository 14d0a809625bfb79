/* A `link` table between two other variables, which a function indexes from 1. The address in that
 * function's code then lies in a neighbour. */
#include "memory.h"

enum { COUNT = 96 };

double before[32], table[COUNT], after[32];
#pragma omp declare target link(table) to(before, after)

#pragma omp declare target
__attribute__((noipa)) void fill(long first, long last) {
    for (long i = first; i <= last; i++)
        table[i - 1] = i;
}
#pragma omp end declare target

int main(void) {
    device_shares_memory();
#pragma omp target map(tofrom : table)
    fill(1, COUNT);
    CHECK(table[0] == 1 && table[COUNT - 1] == COUNT);
    return 0;
}
