// The `atomic_` functions for 64-bit integers, which the specification names only `atom_`. One
// declaration hides all of Clang's own for that name, so those are repeated.

#define __GANTRY_ATOMIC(type, space, name, ...) \
    type __attribute__((overloadable)) atomic_##name(volatile space type *__VA_ARGS__);

#define __GANTRY_ATOMICS_OF(type, space)              \
    __GANTRY_ATOMIC(type, space, inc)                 \
    __GANTRY_ATOMIC(type, space, dec)                 \
    __GANTRY_ATOMIC(type, space, add, , type)         \
    __GANTRY_ATOMIC(type, space, sub, , type)         \
    __GANTRY_ATOMIC(type, space, min, , type)         \
    __GANTRY_ATOMIC(type, space, max, , type)         \
    __GANTRY_ATOMIC(type, space, and, , type)         \
    __GANTRY_ATOMIC(type, space, or, , type)          \
    __GANTRY_ATOMIC(type, space, xor, , type)         \
    __GANTRY_ATOMIC(type, space, xchg, , type)        \
    __GANTRY_ATOMIC(type, space, cmpxchg, , type, type)

#define __GANTRY_ATOMICS_IN(space)              \
    __GANTRY_ATOMIC(float, space, xchg, , float) \
    __GANTRY_ATOMICS_OF(int, space)             \
    __GANTRY_ATOMICS_OF(unsigned int, space)    \
    __GANTRY_ATOMICS_OF(long, space)            \
    __GANTRY_ATOMICS_OF(unsigned long, space)

#if defined(cl_khr_int64_base_atomics) && defined(cl_khr_int64_extended_atomics)
__GANTRY_ATOMICS_IN(__global)
__GANTRY_ATOMICS_IN(__local)
#ifdef cl_khr_fp64
__GANTRY_ATOMIC(double, __global, xchg, , double)
__GANTRY_ATOMIC(double, __local, xchg, , double)
#endif
#endif
