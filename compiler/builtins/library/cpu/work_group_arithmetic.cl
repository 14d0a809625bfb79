// Reductions and scans of a work-group. One thread runs the whole group, so each work-item puts its
// value in a slot, and the first combines them all with vectors of its own. Sub-groups would tie the
// rest of the kernel to their size.
#include "group/operations.h"
#include "group/scratch.h"

// 8 bytes for each work-item, aligned to 64. The 64 bytes before them are free for use too.
__attribute__((const)) local void *__gantry_group_slots(void);

// The built-in `min` and `max` would take a vector apart.
#define WIDE_add(a, b) ((a) + (b))
#define WIDE_mul(a, b) ((a) * (b))
#define WIDE_and(a, b) ((a) & (b))
#define WIDE_or(a, b) ((a) | (b))
#define WIDE_xor(a, b) ((a) ^ (b))
#define WIDE_min(a, b) smaller(a, b)
#define WIDE_max(a, b) larger(a, b)
#define EXTREMES(type, suffix)                                                                     \
    HELPER type##8 smaller(type##8 a, type##8 b) { return __builtin_elementwise_min##suffix(a, b); } \
    HELPER type##8 larger(type##8 a, type##8 b) { return __builtin_elementwise_max##suffix(a, b); }
FOR_INTEGERS(EXTREMES, )
FOR_FLOATS(EXTREMES, num)

// These stay calls, so that the vectoriser leaves their vectors whole.
#define OVER_SLOTS(type, operation)                                                             \
    RARE type reduce_slots_##operation(local type *slots, uint count) {                         \
        local type##8 *rows = (local type##8 *)slots;                                           \
        type##8 even = identity_##operation((type)0), odd = even;                               \
        _Pragma("nounroll") for (uint row = 0; row < count / 16 * 2; row += 2) {                \
            even = WIDE_##operation(even, rows[row]);                                           \
            odd = WIDE_##operation(odd, rows[row + 1]);                                         \
        }                                                                                       \
        type##8 x = WIDE_##operation(even, odd);                                                \
        x = WIDE_##operation(x, x.s45670123);                                                   \
        x = WIDE_##operation(x, x.s23016745);                                                   \
        type total = WIDE_##operation(x, x.s10325476).s0;                                       \
        _Pragma("nounroll") for (uint i = count / 16 * 16; i < count; i++)                      \
            total = apply_##operation(total, slots[i]);                                         \
        return total;                                                                           \
    }                                                                                           \
    RARE void scan_slots_##operation(local type *slots, uint count) {                           \
        local type##8 *rows = (local type##8 *)slots;                                           \
        type none = identity_##operation((type)0);                                              \
        type##8 before = none;                                                                  \
        _Pragma("nounroll") for (uint row = 0; row < count / 8; row++) {                        \
            type##8 x = rows[row];                                                              \
            x = WIDE_##operation((type##8)(none, x.s0, none, x.s2, none, x.s4, none, x.s6), x); \
            x = WIDE_##operation((type##8)(none, none, x.s11, none, none, x.s55), x);           \
            x = WIDE_##operation((type##8)((type##4)none, x.s3333), x);                         \
            rows[row] = WIDE_##operation(before, x);                                            \
            before = WIDE_##operation(before, x.s77777777);                                     \
        }                                                                                       \
        type total = before.s0;                                                                 \
        _Pragma("nounroll") for (uint i = count / 8 * 8; i < count; i++)                        \
            slots[i] = total = apply_##operation(total, slots[i]);                              \
    }

// A reduction needs no last barrier, since the next collective writes only the slots before its first.
// A group of one makes no call, so in a version for such groups nothing is left of a collective.
#define COLLECTIVES(type, operation)                                                            \
    OVER_SLOTS(type, operation)                                                                 \
    BUILTIN type work_group_reduce_##operation(type x) {                                        \
        local type *slots = __gantry_group_slots();                                             \
        size_t item = get_local_linear_id();                                                    \
        slots[item] = x;                                                                        \
        meet();                                                                                 \
        if (item == 0)                                                                          \
            slots[-1] = group_items() > 1 ? reduce_slots_##operation(slots, group_items()) : x; \
        meet();                                                                                 \
        return slots[-1];                                                                       \
    }                                                                                           \
    HELPER type scan_##operation(type x, bool is_exclusive) {                                   \
        local type *slots = __gantry_group_slots();                                             \
        size_t item = get_local_linear_id();                                                    \
        slots[item] = x;                                                                        \
        meet();                                                                                 \
        if (item == 0) {                                                                        \
            slots[-1] = identity_##operation(x);                                                \
            if (group_items() > 1)                                                              \
                scan_slots_##operation(slots, group_items());                                   \
        }                                                                                       \
        meet();                                                                                 \
        x = (slots - is_exclusive)[item];                                                       \
        meet();                                                                                 \
        return x;                                                                               \
    }                                                                                           \
    BUILTIN type work_group_scan_inclusive_##operation(type x) { return scan_##operation(x, false); } \
    BUILTIN type work_group_scan_exclusive_##operation(type x) { return scan_##operation(x, true); }
FOR_WORK_GROUP_OPERATIONS(COLLECTIVES)
