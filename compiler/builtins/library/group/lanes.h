// What sub-groups are built on. A set of lanes is a bit mask.
#include "common.h"

// Each target that has real sub-groups replaces these; see group/one_lane.cl.
#define PRIMITIVE __attribute__((convergent))
PRIMITIVE __attribute__((const)) uint __gantry_lane_count(void);
PRIMITIVE uint __gantry_active_lanes(void);
// All of `lanes` call these together.
PRIMITIVE uint __gantry_ballot(uint lanes, int predicate);
PRIMITIVE uint __gantry_shuffle(uint lanes, uint value, uint source);
PRIMITIVE void __gantry_sync_lanes(uint lanes);
// A target with 64 lanes replaces these in place of their narrow forms, and ignores the masks that
// it is given; see group/narrow_masks.cl.
PRIMITIVE ulong __gantry_wide_active_lanes(void);
PRIMITIVE ulong __gantry_wide_ballot(ulong lanes, int predicate);

HELPER uint lane(void) { return get_sub_group_local_id(); }
HELPER ulong lanes_before(void) { return (1ul << lane()) - 1; }
HELPER ulong lanes_through(void) { return (2ul << lane()) - 1; }

// A narrow target computes its mask in 32 bits.
HELPER ulong first_lanes(uint count) {
    return __gantry_lane_count() > 32 ? ULONG_MAX >> (64 - count) : UINT_MAX >> (32 - count);
}

HELPER ulong all_lanes(void) { return first_lanes(get_sub_group_size()); }
HELPER ulong possible_lanes(void) { return first_lanes(__gantry_lane_count()); }

// The value that lane `source` has. Lanes move 32 bits at a time.
#define NARROW_READ(type, bits)                                                                \
    HELPER type read_lane(ulong lanes, type x, uint source) {                                  \
        return as_##type((bits)__gantry_shuffle(lanes, __builtin_astype(x, bits), source));    \
    }
#define WIDE_READ(type)                                                                       \
    HELPER type read_lane(ulong lanes, type x, uint source) {                                 \
        uint low = __gantry_shuffle(lanes, as_ulong(x), source);                              \
        return as_##type(upsample(__gantry_shuffle(lanes, as_ulong(x) >> 32, source), low));  \
    }
NARROW_READ(char, uchar)
NARROW_READ(uchar, uchar)
NARROW_READ(short, ushort)
NARROW_READ(ushort, ushort)
NARROW_READ(half, ushort)
NARROW_READ(int, uint)
NARROW_READ(uint, uint)
NARROW_READ(float, uint)
WIDE_READ(long)
WIDE_READ(ulong)
WIDE_READ(double)
