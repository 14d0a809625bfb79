/* A mapped table, which a called function reaches by name. With -DLINK it is `declare target link`. */
#include "memory.h"

int table[4];
#ifdef LINK
#pragma omp declare target link(table)
#endif

#pragma omp declare target
__attribute__((noinline)) void add_first(void) { table[3] += table[0]; }
#pragma omp end declare target

int main(void) {
    device_shares_memory();
    table[3] = 2;
#pragma omp target data map(tofrom : table)
#pragma omp target map(tofrom : table)
    {
        table[0] = 5;
        add_first();
    }
    CHECK(table[3] == 7);
    return 0;
}
