/* A library with a variable of its own. With -DAT_LOAD it also offloads in a constructor. */
#include "memory.h"

#pragma omp declare target
int factor = 2;
int scaled(int x) { return x * factor; }
#pragma omp end declare target

int check_module(void) {
    int shares = device_shares_memory(), result;
    factor = 3;
#pragma omp target update to(factor)
    factor = 5;
#pragma omp target data map(from : result)
#pragma omp target map(from : result)
    result = scaled(4);
    return result == (shares ? 20 : 12);
}

#ifdef AT_LOAD
__attribute__((constructor)) static void check_at_load(void) { CHECK(check_module()); }
#endif
