// The common math functions in single precision.
//
// The polynomials are minimax or near-minimax fits of the relative error, with
// coefficients rounded one at a time.
#include "common.h"

typedef float real;
typedef int bits;
#define AS_REAL as_float
#define AS_BITS as_int
#define REAL(literal) literal##f

#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define SMALLEST_NORMAL FLT_MIN
// Beyond these, exp is zero even after tgamma's large factor, or infinite even after one halving.
#define EXP_LOWEST -120.0f
#define EXP_HIGHEST 90.0f
// Beyond this, exp(-x) vanishes beside 1.
#define EXP_DOMINANT 18.0f
// Up to this, three parts of pi reduce an angle accurately.
#define LARGEST_EASY_ANGLE 1e5f
// Beyond these, erf is 1 and erfc is 0.
#define ERF_LIMIT 4.0f
#define ERFC_LIMIT 10.125f
#define ERFC_CENTRE 2.0f
// Beyond this, gamma overflows and its reflection underflows.
#define GAMMA_LIMIT 43.0f

// A high part times any exponent is exact.
#define LN2_HIGH 0x1.62e4p-1f
#define LN2_LOW 0x1.7f7d1cp-20f
#define LOG10_2_HIGH 0x1.344p-2f
#define LOG10_2_LOW 0x1.3509f8p-18f
#define TWO_THIRDS_LOW -0x1.555556p-26f
#define LOG_ROOT_TWO_PI_HIGH 0x1.d67f1cp-1f
#define LOG_ROOT_TWO_PI_LOW 0x1.0c97d6p-26f
#define HALF_PI_1 0x1.921fb6p+0f
#define HALF_PI_2 -0x1.777a5cp-25f
#define HALF_PI_3 -0x1.ee59dap-50f

#include "math/series.h"

// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
SERIES(exp_series, 0x1.6b73d2p-10f, 0x1.1227b8p-7f, 0x1.555716p-5f, 0x1.5554bp-3f, 0x1.fffffep-2f)

// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5, where z = s^2 and |s| < 0.172.
SERIES(atanh_series, 0x1.dfa302p-3f, 0x1.24527ap-2f, 0x1.999ap-2f)

// (log(1 + f) - f) / f^2, for 1 + f between sqrt(1/2) and sqrt(2).
SERIES(log_series,
       -0x1.383b16p-4f, 0x1.085d9ep-3f, -0x1.0f4054p-3f, 0x1.226e7p-3f, -0x1.5425cp-3f,
       0x1.99a416p-3f, -0x1.000432p-2f, 0x1.55555p-2f, -0x1.fffff8p-2f)

// log(1 + f) - f + extra.
HELPER float log_beyond_linear(float f, float extra) { return (log_series(f) * f) * f + extra; }

// (sin(r) / r - 1) / z, where z = r^2 and |r| <= pi / 2.
SERIES(wide_sine_series, 0x1.5d1b44p-19f, -0x1.9f642ep-13f, 0x1.110e9p-7f, -0x1.55554ap-3f)

// The same, for |r| <= pi / 4.
SERIES(sine_series, -0x1.99100cp-13f, 0x1.1106bp-7f, -0x1.555544p-3f)

// (cos(r) - 1) / z, for |r| <= pi / 4.
SERIES(cosine_series, 0x1.99989cp-16f, -0x1.6c0b04p-10f, 0x1.555548p-5f, -0.5f)

// (atan(q) / q - 1) / z, where z = q^2 and |q| <= 1.
SERIES(atan_series,
       0x1.747062p-9f, -0x1.06f59p-6f, 0x1.5dbd24p-5f, -0x1.338896p-4f, 0x1.b40856p-4f,
       -0x1.22ef6ap-3f, 0x1.99759cp-3f, -0x1.5554cap-2f)

// (asin(s) / s - 1) / z, where z = s^2 and |s| <= 1 / 2.
SERIES(asin_series, 0x1.37fe16p-5f, 0x1.b311d2p-6f, 0x1.70a6bcp-5f, 0x1.332732p-4f, 0x1.55555ep-3f)

// log(erfc(x)) / x, from 0 to ERF_LIMIT. It is only as exact as erf needs.
SERIES(erf_series,
       -0x1.429836p-15f, 0x1.7fd7dcp-12f, -0x1.3e43f4p-10f, -0x1.0767a4p-12f, 0x1.3d039p-6f,
       -0x1.a528bp-4f, -0x1.45f27ep-1f, -0x1.20dd76p+0f)

// (x + c) exp(x^2) erfc(x) up to ERFC_LIMIT, where t = (x - c) / (x + c) and c is ERFC_CENTRE.
SERIES(erfc_series,
       -0x1.ef349p-12f, -0x1.92a338p-11f, 0x1.87811p-9f, 0x1.a69d98p-8f, -0x1.600538p-6f,
       -0x1.2a801p-5f, 0x1.1e2d5ep-2f, -0x1.5fd38ap-1f, 0x1.058672p+0f)

// top / bottom to about half an ulp, for a positive bottom that is far from the limits of the type.
BUILTIN float __gantry_quotient(float top, float bottom);
HELPER float quotient(float top, float bottom) { return __gantry_quotient(top, bottom); }

#include "math/real.h"

// A zero word, then the fraction of 2 / pi.
static constant uint TWO_OVER_PI[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                      0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

HELPER ulong word_of_two_over_pi(uint bit) {
    return (uint)(upsample(TWO_OVER_PI[bit / 32], TWO_OVER_PI[bit / 32 + 1]) >> (32 - bit % 32));
}

// sin(angle + quarters * pi / 2), for a large positive angle.
//
// The angle is counted in quarter turns, in fixed point with 62 bits of fraction. Only 96 bits of
// 2 / pi matter: the earlier ones add whole turns, and the later ones nothing.
RARE float sine_of_large(float angle, uint quarters) {
    ulong significand = (as_uint(angle) & 0x7fffff) | 0x800000;
    uint first = (as_uint(angle) >> FRACTION_BITS) - 120;
    ulong turns = (significand * word_of_two_over_pi(first) << 32) +
                  significand * word_of_two_over_pi(first + 32) +
                  (significand * word_of_two_over_pi(first + 64) >> 32);
    quarters += (turns + (1ul << 61)) >> 62;
    const long half_pi = 0x6487ed5110b4611a;
    float r = (float)mul_hi((long)(turns << 2), half_pi) * 0x1p-62f;
    float result = negate_if(quarters & 2, quarters & 1 ? small_cosine(r) : small_sine(r));
    return isinf(angle) ? NAN : result;
}

#include "math/exponential.h"
#include "math/error_function.h"
#include "math/logarithm.h"
#include "math/inverse.h"
#include "math/power.h"
#include "math/remainder.h"
#include "math/trigonometry.h"
#include "math/gamma.h"

// The native functions need not handle large angles.
BUILTIN float native_sin(float x) { return flip_sign_by(x, easy_sine(fabs(x))); }
BUILTIN float native_cos(float x) { return easy_cosine(fabs(x)); }
BUILTIN float native_tan(float x) { return native_divide(native_sin(x), native_cos(x)); }
BUILTIN float native_exp(float x) { return exp(x); }
BUILTIN float native_exp2(float x) { return exp2(x); }
BUILTIN float native_exp10(float x) { return exp10(x); }
BUILTIN float native_log(float x) { return log(x); }
BUILTIN float native_log2(float x) { return log2(x); }
BUILTIN float native_log10(float x) { return log10(x); }
BUILTIN float native_powr(float x, float y) { return exp2(y * log2(x)); }

// The half_ functions take angles up to 65536, and must meet the rules for special values.
BUILTIN float half_sin(float x) { return flip_sign_by(x, easy_sine(fabs(x))); }
BUILTIN float half_cos(float x) { return easy_cosine(fabs(x)); }
BUILTIN float half_tan(float x) { return half_sin(x) / half_cos(x); }
BUILTIN float half_exp(float x) { return exp(x); }
BUILTIN float half_exp2(float x) { return exp2(x); }
BUILTIN float half_exp10(float x) { return exp10(x); }
BUILTIN float half_log(float x) { return log(x); }
BUILTIN float half_log2(float x) { return log2(x); }
BUILTIN float half_log10(float x) { return log10(x); }
BUILTIN float half_powr(float x, float y) { return exp2(y * log2(x)) + (x < 0 ? NAN : 0); }
