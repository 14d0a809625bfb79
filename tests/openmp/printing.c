/* A region prints more lines than the ring of gcc's gcn code holds, in order with the host.
 * The destructor prints once on the device and once on the host. */
#include "device.h"

#pragma omp declare target
__attribute__((destructor)) void at_the_end(void)
{
    puts("destructor");
}
#pragma omp end declare target

int main(void)
{
    check_that_regions_run_in_device_memory();
    puts("before");
#pragma omp target
    for (int i = 0; i < 1100; i++)
        puts("device");
    puts("after");
    return 0;
}
