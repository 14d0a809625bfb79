// C's math functions, and the vendors' additions to them, for images that other compilers have made.
// Each has its name in C after a prefix. `gpu/src/foreign_math.rs` maps the other spellings to those.
#include "common.h"

#define ONE(name, T, f, value) T __gantry_c_##name##f(T x) { return value; }
#define TWO(name, T, f, value) T __gantry_c_##name##f(T x, T y) { return value; }
#define SAME_ONE(name, T, f) ONE(name, T, f, name(x))
#define SAME_TWO(name, T, f) TWO(name, T, f, name(x, y))
#define WITH_INT(name, T, f, function) T __gantry_c_##name##f(T x, int n) { return function(x, n); }
#define TO_LONG(name, T, f, function) long __gantry_c_##name##f(T x) { return convert_long_sat(function(x)); }
#define TO_INT(name, T, f, function) int __gantry_c_##name##f(T x) { return function(x); }

// `f` is the suffix of the functions for `T`.
#define FUNCTIONS(T, f) \
    SAME_ONE(acos, T, f) SAME_ONE(acosh, T, f) SAME_ONE(asin, T, f) SAME_ONE(asinh, T, f) \
    SAME_ONE(atan, T, f) SAME_ONE(atanh, T, f) SAME_ONE(cbrt, T, f) SAME_ONE(ceil, T, f) \
    SAME_ONE(cos, T, f) SAME_ONE(cosh, T, f) SAME_ONE(cospi, T, f) SAME_ONE(erf, T, f) \
    SAME_ONE(erfc, T, f) SAME_ONE(exp, T, f) SAME_ONE(exp10, T, f) SAME_ONE(exp2, T, f) \
    SAME_ONE(expm1, T, f) SAME_ONE(fabs, T, f) SAME_ONE(floor, T, f) SAME_ONE(lgamma, T, f) \
    SAME_ONE(log, T, f) SAME_ONE(log10, T, f) SAME_ONE(log1p, T, f) SAME_ONE(log2, T, f) \
    SAME_ONE(logb, T, f) SAME_ONE(rint, T, f) SAME_ONE(round, T, f) SAME_ONE(rsqrt, T, f) \
    SAME_ONE(sin, T, f) SAME_ONE(sinh, T, f) SAME_ONE(sinpi, T, f) SAME_ONE(sqrt, T, f) \
    SAME_ONE(tan, T, f) SAME_ONE(tanh, T, f) SAME_ONE(tgamma, T, f) SAME_ONE(trunc, T, f) \
    SAME_TWO(atan2, T, f) SAME_TWO(copysign, T, f) SAME_TWO(fdim, T, f) SAME_TWO(fmax, T, f) \
    SAME_TWO(fmin, T, f) SAME_TWO(fmod, T, f) SAME_TWO(hypot, T, f) SAME_TWO(nextafter, T, f) \
    SAME_TWO(pow, T, f) SAME_TWO(remainder, T, f) \
    ONE(nearbyint, T, f, rint(x)) \
    ONE(rcbrt, T, f, 1 / cbrt(x)) \
    TWO(rhypot, T, f, 1 / hypot(x, y)) \
    TWO(fdivide, T, f, x / y) \
    TWO(scalb, T, f, ldexp(x, convert_int_sat(y))) \
    WITH_INT(ldexp, T, f, ldexp) WITH_INT(scalbn, T, f, ldexp) \
    WITH_INT(powi, T, f, pown) WITH_INT(pown, T, f, pown) \
    TO_LONG(lrint, T, f, rint) TO_LONG(llrint, T, f, rint) \
    TO_LONG(lround, T, f, round) TO_LONG(llround, T, f, round) \
    TO_INT(ilogb, T, f, ilogb) TO_INT(isfinite, T, f, isfinite) TO_INT(finite, T, f, isfinite) \
    TO_INT(isinf, T, f, isinf) TO_INT(isnan, T, f, isnan) TO_INT(signbit, T, f, signbit) \
    TO_INT(to_int, T, f, convert_int_sat_rte) \
    T __gantry_c_fma##f(T x, T y, T z) { return fma(x, y, z); } \
    T __gantry_c_frexp##f(T x, private int *exponent) { return frexp(x, exponent); } \
    T __gantry_c_modf##f(T x, private T *whole) { return modf(x, whole); } \
    T __gantry_c_remquo##f(T x, T y, private int *quotient) { return remquo(x, y, quotient); } \
    void __gantry_c_sincos##f(T x, private T *sine, private T *cosine) { *sine = sincos(x, cosine); } \
    T __gantry_c_sine_and_cosine##f(T x, private T *cosine) { return sincos(x, cosine); }

FUNCTIONS(float, f)
FUNCTIONS(double, )

int __gantry_c_abs(int x) { return abs(x); }
long __gantry_c_labs(long x) { return abs(x); }
long __gantry_c_llabs(long x) { return abs(x); }

#define EXTREMES(prefix, T) TWO(prefix##min, T, , min(x, y)) TWO(prefix##max, T, , max(x, y))
EXTREMES(, int)
EXTREMES(u, uint)
EXTREMES(ll, long)
EXTREMES(ull, ulong)
