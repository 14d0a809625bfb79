// x86's time-stamp counter and Arm's virtual counter, which all cores share.
#include "common.h"

ulong __gantry_device_clock(void) { return __builtin_readcyclecounter(); }
ulong __gantry_unit_clock(void) { return __builtin_readcyclecounter(); }
