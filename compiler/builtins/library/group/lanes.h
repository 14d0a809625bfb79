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

#define FOR_OPERATIONS(MACRO, type) MACRO(type, add) MACRO(type, min) MACRO(type, max)

// For each type, the operations and the values that they leave unchanged.
#define OPERATIONS(type, lowest, highest, smaller, larger)            \
    HELPER type apply_add(type a, type b) { return a + b; }           \
    HELPER type apply_min(type a, type b) { return smaller(a, b); }   \
    HELPER type apply_max(type a, type b) { return larger(a, b); }    \
    HELPER type identity_add(type unused) { return 0; }               \
    HELPER type identity_min(type unused) { return highest; }         \
    HELPER type identity_max(type unused) { return lowest; }
OPERATIONS(char, CHAR_MIN, CHAR_MAX, min, max)
OPERATIONS(uchar, 0, UCHAR_MAX, min, max)
OPERATIONS(short, SHRT_MIN, SHRT_MAX, min, max)
OPERATIONS(ushort, 0, USHRT_MAX, min, max)
OPERATIONS(int, INT_MIN, INT_MAX, min, max)
OPERATIONS(uint, 0, UINT_MAX, min, max)
OPERATIONS(long, LONG_MIN, LONG_MAX, min, max)
OPERATIONS(ulong, 0, ULONG_MAX, min, max)
OPERATIONS(half, -INFINITY, INFINITY, fmin, fmax)
OPERATIONS(float, -INFINITY, INFINITY, fmin, fmax)
OPERATIONS(double, -INFINITY, INFINITY, fmin, fmax)
