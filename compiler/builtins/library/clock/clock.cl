// cl_khr_kernel_clock.
#include "common.h"

ulong __gantry_device_clock(void);
// The clock of the compute unit that runs this work-group.
ulong __gantry_unit_clock(void);

#define CLOCK(scope, counter)                                    \
    BUILTIN ulong clock_read_##scope(void) { return counter(); } \
    BUILTIN uint2 clock_read_hilo_##scope(void) { return as_uint2(counter()); }

CLOCK(device, __gantry_device_clock)
CLOCK(work_group, __gantry_unit_clock)
CLOCK(sub_group, __gantry_unit_clock)
