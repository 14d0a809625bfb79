// The device's copy of a global object is destroyed at exit. With an argument, the destructor
// prints that, for a GPU whose memory is gone by the time the host could look.
#include "device.h"

#pragma omp declare target
struct Witness {
    int *destroyed;
    bool prints;

    Witness() : destroyed(nullptr), prints(false) {}

    ~Witness() {
        if (destroyed)
            *destroyed += 1;
#ifndef __AMDGCN__
        if (prints)
            printf("destroyed on the device\n");
#endif
    }
} witness;
#pragma omp end declare target

extern "C" void *llvm_omp_target_alloc_shared(size_t size, int device);

static int *destroyed;

// This runs after the exit handlers.
__attribute__((destructor)) static void check_witness() {
    if (destroyed && *destroyed != 1) {
        fprintf(stderr, "FAIL: the destructor ran %d times on the device\n", *destroyed);
        _Exit(2);
    }
}

int main(int count, char **) {
    check_that_regions_run_in_device_memory();
    if (count > 1) {
#pragma omp target
        witness.prints = true;
        return 0;
    }
    destroyed = (int *)llvm_omp_target_alloc_shared(sizeof(int), omp_get_default_device());
    *destroyed = 0;
#pragma omp target is_device_ptr(destroyed)
    witness.destroyed = destroyed;
    return 0;
}
