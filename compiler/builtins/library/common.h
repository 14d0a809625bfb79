// What every file of the library shares.
//
// Only scalar overloads are written here, unless a function treats its vector as a whole: the
// linker builds the rest. Code should be free of tables and of branches that lanes would often
// take differently, because on a CPU it runs across the lanes of a vector.

#pragma once
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline, unused))
// A large path for rare inputs. It stays a call, made only for the lanes that need it.
#define RARE static __attribute__((overloadable, noinline, cold))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define FOR_WIDTHS(MACRO, ...) \
    MACRO(2, __VA_ARGS__)      \
    MACRO(3, __VA_ARGS__)      \
    MACRO(4, __VA_ARGS__)      \
    MACRO(8, __VA_ARGS__)      \
    MACRO(16, __VA_ARGS__)

#define FOR_INTEGERS(MACRO, ...) \
    MACRO(char, __VA_ARGS__)     \
    MACRO(uchar, __VA_ARGS__)    \
    MACRO(short, __VA_ARGS__)    \
    MACRO(ushort, __VA_ARGS__)   \
    MACRO(int, __VA_ARGS__)      \
    MACRO(uint, __VA_ARGS__)     \
    MACRO(long, __VA_ARGS__)     \
    MACRO(ulong, __VA_ARGS__)

#define FOR_FLOATS(MACRO, ...) \
    MACRO(half, __VA_ARGS__)   \
    MACRO(float, __VA_ARGS__)  \
    MACRO(double, __VA_ARGS__)

#define FOR_NUMBERS(MACRO, ...) FOR_INTEGERS(MACRO, __VA_ARGS__) FOR_FLOATS(MACRO, __VA_ARGS__)

// The number of work-items in this work-group.
HELPER size_t group_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
