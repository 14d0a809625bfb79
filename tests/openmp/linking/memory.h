/* A device has memory of its own or shares all of the host's. These programs find out which, say
 * so, and then demand that every variable behaves that way. */
#include "../device.h"

static inline int device_shares_memory(void) {
    int probe[1] = {0}, is_host = 1;
#pragma omp target map(to : probe) map(from : is_host)
    {
        *(volatile int *)probe = 1;
        is_host = omp_is_initial_device();
    }
    CHECK(!is_host);
    puts(probe[0] ? "shared memory" : "own memory");
    return probe[0];
}
