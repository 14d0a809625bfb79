/* A program that could load libraries, as any under MPI, and gives an array memory of its choice. */
#include "memory.h"
#include <dlfcn.h>

int main(int count, char **words) {
    if (count > 1)
        CHECK(dlopen(words[1], RTLD_NOW));
    device_shares_memory();
    int array[4] = {0}, copy[4], *memory = omp_target_alloc(sizeof array, 0);
    CHECK(omp_target_associate_ptr(array, memory, sizeof array, 0, 0) == 0);
#pragma omp target map(tofrom : array)
    array[1] = 5;
    CHECK(omp_target_memcpy(copy, memory, sizeof copy, 0, 0, omp_get_initial_device(), 0) == 0);
    CHECK(copy[1] == 5 && array[1] == 0);
    return 0;
}
