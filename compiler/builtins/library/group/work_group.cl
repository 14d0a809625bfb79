// Work-group collectives, over sub-groups, local memory and barriers.
#include "group/lanes.h"

// The scratch memory has one more slot, for the running total.
#define SLOTS 128
__attribute__((const)) local void *__gantry_group_scratch(void);

HELPER void meet(void) { barrier(CLK_LOCAL_MEM_FENCE); }

// Combines the sub-groups' totals, SLOTS at a time. `before` gets the total of earlier sub-groups.
#define COLLECTIVES(type, operation)                                                      \
    HELPER type combine_##operation(type x, private type *before) {                       \
        local type *slots = __gantry_group_scratch();                                     \
        type part = sub_group_reduce_##operation(x), total = identity_##operation(x);     \
        uint count = get_num_sub_groups();                                                \
        *before = total;                                                                  \
        _Pragma("nounroll") for (uint first = 0; first < count; first += SLOTS) {         \
            uint mine = get_sub_group_id() - first;                                       \
            if (mine < SLOTS && get_sub_group_local_id() == 0)                            \
                slots[mine] = part;                                                       \
            meet();                                                                       \
            if (get_local_linear_id() == 0) {                                             \
                _Pragma("nounroll") for (uint i = 0; i < min(count - first, (uint)SLOTS); i++) { \
                    type next = apply_##operation(total, slots[i]);                       \
                    slots[i] = total;                                                     \
                    total = next;                                                         \
                }                                                                         \
                slots[SLOTS] = total;                                                     \
            }                                                                             \
            meet();                                                                       \
            if (mine < SLOTS)                                                             \
                *before = slots[mine];                                                    \
            total = slots[SLOTS];                                                         \
            meet();                                                                       \
        }                                                                                 \
        return total;                                                                     \
    }                                                                                     \
    BUILTIN type work_group_reduce_##operation(type x) {                                  \
        type before;                                                                      \
        return combine_##operation(x, &before);                                           \
    }                                                                                     \
    BUILTIN type work_group_scan_inclusive_##operation(type x) {                          \
        type before;                                                                      \
        combine_##operation(x, &before);                                                  \
        return apply_##operation(before, sub_group_scan_inclusive_##operation(x));        \
    }                                                                                     \
    BUILTIN type work_group_scan_exclusive_##operation(type x) {                          \
        type before;                                                                      \
        combine_##operation(x, &before);                                                  \
        return apply_##operation(before, sub_group_scan_exclusive_##operation(x));        \
    }

#define FOR_TYPE(type)                                                                           \
    FOR_OPERATIONS(COLLECTIVES, type)                                                            \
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
FOR_TYPE(int)
FOR_TYPE(uint)
FOR_TYPE(long)
FOR_TYPE(ulong)
FOR_TYPE(half)
FOR_TYPE(float)
FOR_TYPE(double)

BUILTIN int work_group_any(int predicate) { return work_group_reduce_max((int)(predicate != 0)); }
BUILTIN int work_group_all(int predicate) { return work_group_reduce_min((int)(predicate != 0)); }
