// Reductions and scans of a work-group, over sub-groups, local memory and barriers.
#include "group/operations.h"
#include "group/scratch.h"

// The scratch memory has one more slot, for the running total.
#define SLOTS 128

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
FOR_WORK_GROUP_OPERATIONS(COLLECTIVES)
