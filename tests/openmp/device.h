/* Shared by the OpenMP and OpenACC tests. */
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "FAIL: %s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(2); \
        } \
    } while (0)

#ifdef _OPENMP
#include <omp.h>

static inline void check_that_regions_run_on_a_device(void) {
    int number = -1;
#pragma omp target map(from : number)
    number = omp_get_device_num();
    CHECK(number == omp_get_default_device() && number != omp_get_initial_device());
}

/* A fallback to the host would change the original, and say that it is the initial device. */
static inline void check_that_regions_run_in_device_memory(void) {
    int probe[1] = {1}, is_host = 1;
#pragma omp target map(to : probe) map(from : is_host)
    {
        *(volatile int *)probe = 2;
        is_host = omp_is_initial_device();
    }
    CHECK(probe[0] == 1 && !is_host);
}
#endif
