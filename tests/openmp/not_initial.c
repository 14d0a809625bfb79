/* With the flags that Gantry prints, a region on the cpu device knows that it is not on the host. */
#include "device.h"

int main(void) {
    int is_initial = 1;
#pragma omp target map(from : is_initial)
    is_initial = omp_is_initial_device();
    CHECK(!is_initial && omp_is_initial_device());
    return 0;
}
