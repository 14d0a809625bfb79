/* While one region waits for the host, the host runs another for the first time. NVIDIA's driver
 * could not load that one's kernel then. */
#include "device.h"
#include <pthread.h>
#include <unistd.h>

void *llvm_omp_target_alloc_shared(size_t size, int device);

enum { HAS_STARTED, MAY_END };

static void *wait_in_region(void *shared) {
    volatile int *flags = shared;
#pragma omp target is_device_ptr(flags)
    for (flags[HAS_STARTED] = 1; !flags[MAY_END];) {}
    return NULL;
}

int main(void) {
    alarm(30);
    volatile int *flags = llvm_omp_target_alloc_shared(2 * sizeof *flags, omp_get_default_device());
    flags[HAS_STARTED] = flags[MAY_END] = 0;
    pthread_t waiter;
    CHECK(!pthread_create(&waiter, NULL, wait_in_region, (void *)flags));
    while (!flags[HAS_STARTED])
        usleep(1000);
    check_that_regions_run_in_device_memory();
    flags[MAY_END] = 1;
    return pthread_join(waiter, NULL);
}
