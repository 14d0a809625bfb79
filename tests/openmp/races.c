/* Host threads that map and unmap the same data at once. */
#include "device.h"
#include <unistd.h>

/* One thread copies an array back, while another drops the last reference and reuses the memory. */
static void copy_back_beside_release(void) {
    enum { N = 16 << 20 };
    int *x = calloc(N, sizeof *x), *y = calloc(N, sizeof *y);
    for (int round = 1; round <= 5; round++) {
#pragma omp target enter data map(alloc : x[ : N])
#pragma omp target enter data map(alloc : x[ : N])
#pragma omp target map(alloc : x[ : N])
        for (long i = 0; i < N; i++)
            x[i] = round;
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == 0) {
#pragma omp target exit data map(always, from : x[ : N])
        } else {
            usleep(1000);
#pragma omp target exit data map(release : x[ : N])
#pragma omp target map(alloc : y[ : N])
            for (long i = N - 1; i >= N - 4096; i--)
                y[i] = -7;
        }
        for (long i = 0; i < N; i++)
            CHECK(x[i] == round);
    }
    free(x);
    free(y);
}

/* Each thread attaches the same pointer, and must find it attached in its own region. */
static void attach_together(void) {
    int data[4] = {0};
    struct { int *items; } holder = {data};
    for (int round = 0; round < 500; round++) {
#pragma omp target data map(to : holder)
#pragma omp parallel num_threads(4)
        {
            int *seen;
#pragma omp target map(to : holder, holder.items[ : 4]) map(from : seen)
            seen = holder.items;
            CHECK(seen != data);
        }
    }
}

int main(void) {
    check_that_regions_run_in_device_memory();
    copy_back_beside_release();
    attach_together();
    return 0;
}
