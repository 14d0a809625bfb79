// The real-time counter. From RDNA 2 on, the cycle counter of a compute unit has only 20 bits.
#include "common.h"

ulong __gantry_device_clock(void) { return __builtin_readsteadycounter(); }
ulong __gantry_unit_clock(void) { return __builtin_readsteadycounter(); }
