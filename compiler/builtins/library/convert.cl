// The convert_ functions between scalars.
#include "common.h"

// Names each type's limits by pasting: an integer is in [LOWEST, HIGHEST], and below BEYOND.
#define LOWEST_char CHAR_MIN
#define LOWEST_short SHRT_MIN
#define LOWEST_int INT_MIN
#define LOWEST_long LONG_MIN
#define LOWEST_uchar 0
#define LOWEST_ushort 0
#define LOWEST_uint 0
#define LOWEST_ulong 0
#define HIGHEST(type) ((type)~(type)LOWEST_##type)
#define BEYOND(type) (2 * (float)(HIGHEST(type) / 2 + 1))

// A second list, because a macro cannot expand inside itself.
#define TO_INTEGERS(from, MACRO) \
    MACRO(from, char)            \
    MACRO(from, uchar)           \
    MACRO(from, short)           \
    MACRO(from, ushort)          \
    MACRO(from, int)             \
    MACRO(from, uint)            \
    MACRO(from, long)            \
    MACRO(from, ulong)

// The type in which each floating type is examined. Every integer limit is finite there.
typedef float roomy_half, roomy_float;
typedef double roomy_double;
typedef short bits_half;
typedef int bits_float;
typedef long bits_double;

#define BETWEEN_INTEGERS_IN_MODE(from, to, mode)                          \
    BUILTIN to convert_##to##mode(from x) { return x; }                   \
    BUILTIN to convert_##to##_sat##mode(from x) {                         \
        from low = LOWEST_##from < (long)LOWEST_##to ? LOWEST_##to : LOWEST_##from; \
        from high = (ulong)HIGHEST(from) > (ulong)HIGHEST(to) ? HIGHEST(to) : HIGHEST(from); \
        from raised = x < low ? low : x;                                  \
        return raised > high ? high : raised;                             \
    }
#define BETWEEN_INTEGERS(from, to)           \
    BETWEEN_INTEGERS_IN_MODE(from, to, )     \
    BETWEEN_INTEGERS_IN_MODE(from, to, _rte) \
    BETWEEN_INTEGERS_IN_MODE(from, to, _rtz) \
    BETWEEN_INTEGERS_IN_MODE(from, to, _rtp) \
    BETWEEN_INTEGERS_IN_MODE(from, to, _rtn)
FOR_INTEGERS(TO_INTEGERS, BETWEEN_INTEGERS)

// The compiler makes every such cast saturate.
#define FLOAT_TO_INTEGER_IN_MODE(from, to, mode, round)                      \
    BUILTIN to convert_##to##mode(from x) { return round((roomy_##from)x); } \
    BUILTIN to convert_##to##_sat##mode(from x) { return convert_##to##mode(x); }
#define FLOAT_TO_INTEGER(from, to)                 \
    FLOAT_TO_INTEGER_IN_MODE(from, to, , )         \
    FLOAT_TO_INTEGER_IN_MODE(from, to, _rtz, )     \
    FLOAT_TO_INTEGER_IN_MODE(from, to, _rte, rint) \
    FLOAT_TO_INTEGER_IN_MODE(from, to, _rtp, ceil) \
    FLOAT_TO_INTEGER_IN_MODE(from, to, _rtn, floor)
FOR_FLOATS(TO_INTEGERS, FLOAT_TO_INTEGER)

// A directed conversion rounds to nearest, sees on which side of the truth that fell, and steps to
// the neighbour if it is the wrong side. `error` is negative, zero or positive as rounded - x is.
#define DIRECTED(to, from)                                                  \
    BUILTIN to convert_##to##_rte(from x) { return convert_##to(x); }       \
    BUILTIN to convert_##to##_rtp(from x) {                                 \
        to rounded = convert_##to(x);                                       \
        int step = error((roomy_##to)rounded, x) < 0 ? (x < 0 ? -1 : 1) : 0; \
        return as_##to((bits_##to)(__builtin_astype(rounded, bits_##to) + step)); \
    }                                                                       \
    BUILTIN to convert_##to##_rtn(from x) {                                 \
        to rounded = convert_##to(x);                                       \
        int step = error((roomy_##to)rounded, x) > 0 ? (x < 0 ? 1 : -1) : 0; \
        return as_##to((bits_##to)(__builtin_astype(rounded, bits_##to) + step)); \
    }                                                                       \
    BUILTIN to convert_##to##_rtz(from x) { return x < 0 ? convert_##to##_rtp(x) : convert_##to##_rtn(x); }

#define ERROR_FROM_INTEGER(from, roomy)                               \
    HELPER int error(roomy rounded, from x) {                         \
        if (rounded >= BEYOND(from) || rounded < LOWEST_##from)       \
            return rounded > 0 ? 1 : -1;                              \
        return ((from)rounded > x) - ((from)rounded < x);             \
    }
FOR_INTEGERS(ERROR_FROM_INTEGER, float)
FOR_INTEGERS(ERROR_FROM_INTEGER, double)

#define ERROR_FROM_FLOAT(from, roomy) \
    HELPER int error(roomy rounded, from x) { return (rounded > x) - (rounded < x); }
FOR_FLOATS(ERROR_FROM_FLOAT, float)
FOR_FLOATS(ERROR_FROM_FLOAT, double)

#define TO_FLOAT(from, to)                        \
    BUILTIN to convert_##to(from x) { return x; } \
    DIRECTED(to, from)
FOR_NUMBERS(TO_FLOAT, float)
FOR_NUMBERS(TO_FLOAT, double)

// An integer that float cannot hold overflows a half anyway.
#define TO_HALF_THROUGH_FLOAT(from, unused)               \
    BUILTIN half convert_half(from x) { return (float)x; } \
    DIRECTED(half, from)
FOR_INTEGERS(TO_HALF_THROUGH_FLOAT, )
TO_FLOAT(half, half)
TO_FLOAT(float, half)

// Few processors convert this directly. Rounding to odd first makes the second rounding harmless.
BUILTIN half convert_half(double x) {
    float towards_zero = convert_float_rtz(x);
    return as_float(as_int(towards_zero) | (towards_zero != x));
}
DIRECTED(half, double)
