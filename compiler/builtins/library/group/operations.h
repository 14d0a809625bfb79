// The operations of reductions and scans.
#include "common.h"

#define FOR_FLOAT_OPERATIONS(type, MACRO) MACRO(type, add) MACRO(type, mul) MACRO(type, min) MACRO(type, max)
#define FOR_INTEGER_OPERATIONS(type, MACRO) \
    FOR_FLOAT_OPERATIONS(type, MACRO) MACRO(type, and) MACRO(type, or) MACRO(type, xor)

#define FOR_SUB_GROUP_OPERATIONS(MACRO) \
    FOR_INTEGERS(FOR_INTEGER_OPERATIONS, MACRO) FOR_FLOATS(FOR_FLOAT_OPERATIONS, MACRO)
#define FOR_WORK_GROUP_OPERATIONS(MACRO)                                      \
    FOR_INTEGER_OPERATIONS(int, MACRO) FOR_INTEGER_OPERATIONS(uint, MACRO)    \
    FOR_INTEGER_OPERATIONS(long, MACRO) FOR_INTEGER_OPERATIONS(ulong, MACRO)  \
    FOR_FLOATS(FOR_FLOAT_OPERATIONS, MACRO)

// Sums and products of integers are computed in an unsigned type, `wrapping`.
#define ARITHMETIC(type, wrapping, lowest, highest, smaller, larger)  \
    HELPER type apply_add(type a, type b) { return (wrapping)a + b; } \
    HELPER type apply_mul(type a, type b) { return (wrapping)a * b; } \
    HELPER type apply_min(type a, type b) { return smaller(a, b); }   \
    HELPER type apply_max(type a, type b) { return larger(a, b); }    \
    HELPER type identity_add(type unused) { return 0; }               \
    HELPER type identity_mul(type unused) { return 1; }               \
    HELPER type identity_min(type unused) { return highest; }         \
    HELPER type identity_max(type unused) { return lowest; }
ARITHMETIC(char, uint, CHAR_MIN, CHAR_MAX, min, max)
ARITHMETIC(uchar, uint, 0, UCHAR_MAX, min, max)
ARITHMETIC(short, uint, SHRT_MIN, SHRT_MAX, min, max)
ARITHMETIC(ushort, uint, 0, USHRT_MAX, min, max)
ARITHMETIC(int, uint, INT_MIN, INT_MAX, min, max)
ARITHMETIC(uint, uint, 0, UINT_MAX, min, max)
ARITHMETIC(long, ulong, LONG_MIN, LONG_MAX, min, max)
ARITHMETIC(ulong, ulong, 0, ULONG_MAX, min, max)
ARITHMETIC(half, half, -INFINITY, INFINITY, fmin, fmax)
ARITHMETIC(float, float, -INFINITY, INFINITY, fmin, fmax)
ARITHMETIC(double, double, -INFINITY, INFINITY, fmin, fmax)

#define BITWISE(type, unused_type)                          \
    HELPER type apply_and(type a, type b) { return a & b; } \
    HELPER type apply_or(type a, type b) { return a | b; }  \
    HELPER type apply_xor(type a, type b) { return a ^ b; } \
    HELPER type identity_and(type unused) { return -1; }    \
    HELPER type identity_or(type unused) { return 0; }      \
    HELPER type identity_xor(type unused) { return 0; }
FOR_INTEGERS(BITWISE, )

// OpenCL C has these only for `add`, `min` and `max`. SPIR-V has them for every operation.
#define DECLARE(type, operation)                               \
    BUILTIN type sub_group_reduce_##operation(type x);         \
    BUILTIN type sub_group_scan_inclusive_##operation(type x); \
    BUILTIN type sub_group_scan_exclusive_##operation(type x);
FOR_SUB_GROUP_OPERATIONS(DECLARE)
