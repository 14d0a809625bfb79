// Broadcasts, votes and logical operations of a work-group.
#include "group/scratch.h"

#define BROADCASTS(type)                                                                         \
    BUILTIN type work_group_broadcast(type value, size_t x, size_t y, size_t z) {                \
        local type *slot = __gantry_group_scratch();                                             \
        if (get_local_linear_id() == (z * get_local_size(1) + y) * get_local_size(0) + x)        \
            *slot = value;                                                                       \
        meet();                                                                                  \
        value = *slot;                                                                           \
        meet();                                                                                  \
        return value;                                                                            \
    }                                                                                            \
    BUILTIN type work_group_broadcast(type value, size_t x, size_t y) {                          \
        return work_group_broadcast(value, x, y, 0);                                             \
    }                                                                                            \
    BUILTIN type work_group_broadcast(type value, size_t x) {                                    \
        return work_group_broadcast(value, x, 0, 0);                                             \
    }
BROADCASTS(int)
BROADCASTS(uint)
BROADCASTS(long)
BROADCASTS(ulong)
BROADCASTS(half)
BROADCASTS(float)
BROADCASTS(double)

BUILTIN int work_group_any(int predicate) { return work_group_reduce_max((int)(predicate != 0)); }
BUILTIN int work_group_all(int predicate) { return work_group_reduce_min((int)(predicate != 0)); }

#define LOGICAL(kind, operation)                                           \
    BUILTIN int work_group_##kind##_##operation(int x);                    \
    BUILTIN int work_group_##kind##_logical_##operation(int predicate) {   \
        return work_group_##kind##_##operation((int)(predicate != 0)) & 1; \
    }
#define ALL_LOGICAL(operation) \
    LOGICAL(reduce, operation) LOGICAL(scan_inclusive, operation) LOGICAL(scan_exclusive, operation)
ALL_LOGICAL(and)
ALL_LOGICAL(or)
ALL_LOGICAL(xor)
