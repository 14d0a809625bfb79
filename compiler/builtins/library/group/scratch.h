// What work-group collectives are built on.
#include "common.h"

__attribute__((const)) local void *__gantry_group_scratch(void);

HELPER void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }
