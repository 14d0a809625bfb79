// Math in half precision, computed in float.
#include "common.h"

#define UNARY(name) \
    BUILTIN half name(half x) { return name((float)x); }
#define BINARY(name) \
    BUILTIN half name(half x, half y) { return name((float)x, (float)y); }
#define TERNARY(name) \
    BUILTIN half name(half x, half y, half z) { return name((float)x, (float)y, (float)z); }
#define WITH_INT(name) \
    BUILTIN half name(half x, int n) { return name((float)x, n); }
#define QUESTION(name) \
    BUILTIN int name(half x) { return name((float)x); }
#define COMPARISON(name) \
    BUILTIN int name(half x, half y) { return name((float)x, (float)y); }

// clang-format off
UNARY(acos) UNARY(acosh) UNARY(acospi) UNARY(asin) UNARY(asinh) UNARY(asinpi)
UNARY(atan) UNARY(atanh) UNARY(atanpi) UNARY(cos) UNARY(cosh) UNARY(cospi)
UNARY(sin) UNARY(sinh) UNARY(sinpi) UNARY(tan) UNARY(tanh) UNARY(tanpi)
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1)
UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(logb)
UNARY(cbrt) UNARY(rsqrt) UNARY(sqrt) UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)
UNARY(ceil) UNARY(floor) UNARY(rint) UNARY(round) UNARY(trunc)
UNARY(degrees) UNARY(radians) UNARY(sign)
BINARY(atan2) BINARY(atan2pi) BINARY(hypot) BINARY(pow) BINARY(powr)
BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(maxmag) BINARY(minmag) BINARY(max) BINARY(min)
BINARY(fmod) BINARY(remainder) BINARY(step)
TERNARY(clamp) TERNARY(mix) TERNARY(smoothstep)
WITH_INT(ldexp) WITH_INT(pown) WITH_INT(rootn)
QUESTION(ilogb) QUESTION(isfinite) QUESTION(isinf) QUESTION(isnan)
COMPARISON(isequal) COMPARISON(isnotequal) COMPARISON(isordered) COMPARISON(isunordered)
COMPARISON(isgreater) COMPARISON(isgreaterequal) COMPARISON(islessgreater)
COMPARISON(isless) COMPARISON(islessequal)
// clang-format on

BUILTIN half fabs(half x) { return __builtin_fabsf16(x); }
BUILTIN half copysign(half x, half y) { return __builtin_copysignf16(x, y); }
BUILTIN half mad(half x, half y, half z) { return x * y + z; }
BUILTIN half nan(ushort payload) { return as_half((ushort)(0x7e00 | (payload & 0x1ff))); }
BUILTIN int isnormal(half x) { return fabs(x) >= HALF_MIN && isfinite(x); }
BUILTIN int signbit(half x) { return as_short(x) < 0; }

// The product is exact in float. The sum is rounded to odd, so that rounding again is harmless.
BUILTIN half fma(half x, half y, half z) {
#pragma OPENCL FP_CONTRACT OFF
    float product = (float)x * (float)y, sum = product + (float)z;
    float from_z = sum - product;
    float error = (product - (sum - from_z)) + ((float)z - from_z);
    bool is_inexact = isfinite(sum) && error != 0;
    bool overshot = is_inexact && (error < 0) != (sum < 0);
    return as_float((as_int(sum) - overshot) | is_inexact);
}

BUILTIN half nextafter(half x, half y) {
    if (isunordered(x, y))
        return x + y;
    if (x == y)
        return y;
    if (x == 0)
        return copysign(as_half((short)1), y);
    return as_half((short)(as_short(x) + ((x < y) == (x > 0) ? 1 : -1)));
}

#define WITH_SECOND_RESULT(name)                      \
    BUILTIN half name(half x, private half *second) { \
        float wide, first = name((float)x, &wide);    \
        *second = wide;                               \
        return first;                                 \
    }
WITH_SECOND_RESULT(modf)
WITH_SECOND_RESULT(sincos)

BUILTIN half fract(half x, private half *whole) {
    float wide, fraction = fract((float)x, &wide);
    *whole = wide;
    return fraction > 0x1.ffcp-1f ? 0x1.ffcp-1f : fraction;
}

BUILTIN half frexp(half x, private int *exponent) { return frexp((float)x, exponent); }
BUILTIN half lgamma_r(half x, private int *sign) { return lgamma_r((float)x, sign); }
BUILTIN half remquo(half x, half y, private int *quotient) {
    return remquo((float)x, (float)y, quotient);
}

#define GEOMETRY(n)                                                                              \
    BUILTIN half dot(half##n a, half##n b) { return dot(convert_float##n(a), convert_float##n(b)); } \
    BUILTIN half length(half##n a) { return length(convert_float##n(a)); }                       \
    BUILTIN half distance(half##n a, half##n b) {                                                \
        return distance(convert_float##n(a), convert_float##n(b));                               \
    }                                                                                            \
    BUILTIN half##n normalize(half##n a) { return convert_half##n(normalize(convert_float##n(a))); }
GEOMETRY()
GEOMETRY(2)
GEOMETRY(3)
GEOMETRY(4)

BUILTIN half3 cross(half3 a, half3 b) { return convert_half3(cross(convert_float3(a), convert_float3(b))); }
BUILTIN half4 cross(half4 a, half4 b) { return convert_half4(cross(convert_float4(a), convert_float4(b))); }

// The functions that only move bits treat a half as a short.
BUILTIN half bitselect(half a, half b, half mask) {
    return as_half(bitselect(as_short(a), as_short(b), as_short(mask)));
}

#define SELECT(n, mask_type)                                          \
    BUILTIN half##n select(half##n a, half##n b, mask_type##n mask) { \
        return as_half##n(select(as_short##n(a), as_short##n(b), mask)); \
    }
SELECT(, short)
SELECT(, ushort)
FOR_WIDTHS(SELECT, short)
FOR_WIDTHS(SELECT, ushort)

#define SHUFFLE(n, m)                                                      \
    BUILTIN half##n shuffle(half##m a, ushort##n picks) {                  \
        return as_half##n(shuffle(as_short##m(a), picks));                 \
    }                                                                      \
    BUILTIN half##n shuffle2(half##m a, half##m b, ushort##n picks) {      \
        return as_half##n(shuffle2(as_short##m(a), as_short##m(b), picks)); \
    }
#define SHUFFLES_FROM(m) SHUFFLE(2, m) SHUFFLE(4, m) SHUFFLE(8, m) SHUFFLE(16, m)
SHUFFLES_FROM(2)
SHUFFLES_FROM(4)
SHUFFLES_FROM(8)
SHUFFLES_FROM(16)
