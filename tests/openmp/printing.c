/* A region prints more lines than the ring of gcc's gcn code holds, in order with the host. */
#include "device.h"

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
