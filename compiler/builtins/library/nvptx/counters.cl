// `%globaltimer`. The portable unit clock is `%clock64`, of which each multiprocessor has its own.
#include "common.h"

ulong __gantry_device_clock(void) { return __builtin_readsteadycounter(); }
