// The common math functions in double precision. float.cl explains the constants and the series.
#include "common.h"

typedef double real;
typedef long bits;
#define AS_REAL as_double
#define AS_BITS as_long
#define REAL(literal) literal

#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define SMALLEST_NORMAL DBL_MIN
// Wider than exp needs, because tgamma scales the result by a large factor.
#define EXP_LOWEST -900.0
#define EXP_HIGHEST 900.0
#define EXP_DOMINANT 38.0
#define LARGEST_EASY_ANGLE 1e12

#define LN2_HIGH 0x1.62e42fefa4p-1
#define LN2_LOW -0x1.8432a1b0e2634p-43
#define LOG10_2_HIGH 0x1.34413509f8p-2
#define LOG10_2_LOW -0x1.80433b83b532ap-44
#define TWO_THIRDS_LOW 0x1.5555555555555p-55
#define HALF_PI_1 0x1.921fb54442d18p+0
#define HALF_PI_2 0x1.1a62633145c07p-54
#define HALF_PI_3 -0x1.f1976b7ed8fbcp-110

HELPER double exp_series(double r) {
    double sum = 0x1.1f2224d5eb56ap-29;
    sum = sum * r + 0x1.af5f61a9a9b45p-26;
    sum = sum * r + 0x1.27e50e183aacdp-22;
    sum = sum * r + 0x1.71ddf7f6490c8p-19;
    sum = sum * r + 0x1.a01a0190703b1p-16;
    sum = sum * r + 0x1.a01a01b00aee1p-13;
    sum = sum * r + 0x1.6c16c16c1a396p-10;
    sum = sum * r + 0x1.111111110f64ap-7;
    sum = sum * r + 0x1.555555555554ep-5;
    sum = sum * r + 0x1.5555555555559p-3;
    return sum * r + 0.5;
}

HELPER double atanh_series(double z) {
    double sum = 0x1.0e4a7c4e951cfp-3;
    sum = sum * z + 0x1.0f7f17d344633p-3;
    sum = sum * z + 0x1.3b1ef4cb53026p-3;
    sum = sum * z + 0x1.745ce9b438a73p-3;
    sum = sum * z + 0x1.c71c722debbe7p-3;
    sum = sum * z + 0x1.2492492457797p-2;
    return sum * z + 0x1.9999999999b33p-2;
}

// With s = f / (2 + f), the result is 2 atanh(s), and 2 s = f - s f.
HELPER double log_near_one(double f) {
    double s = f / (2 + f), z = s * s;
    return f - s * (f - z * (atanh_series(z) * z + 2.0 / 3));
}

HELPER double wide_sine_series(double z) {
    double sum = 0x1.880605ba18f21p-49;
    sum = sum * z - 0x1.ae41f45b8a0dcp-41;
    sum = sum * z + 0x1.6123c7741c02cp-33;
    sum = sum * z - 0x1.ae6454c0638c7p-26;
    sum = sum * z + 0x1.71de3a527ac39p-19;
    sum = sum * z - 0x1.a01a01a01490ep-13;
    sum = sum * z + 0x1.11111111110c5p-7;
    return sum * z - 0x1.5555555555555p-3;
}

HELPER double sine_series(double z) {
    double sum = 0x1.5d6fff637cc4cp-33;
    sum = sum * z - 0x1.ae5df0172f20ap-26;
    sum = sum * z + 0x1.71de34e50ccf9p-19;
    sum = sum * z - 0x1.a01a019b6ec6fp-13;
    sum = sum * z + 0x1.111111110f3a8p-7;
    return sum * z - 0x1.5555555555546p-3;
}

HELPER double cosine_series(double z) {
    double sum = -0x1.8f70ee573775dp-37;
    sum = sum * z + 0x1.1ee971484c8aap-29;
    sum = sum * z - 0x1.27e4f74f36242p-22;
    sum = sum * z + 0x1.a01a019ba41e2p-16;
    sum = sum * z - 0x1.6c16c16c1461bp-10;
    sum = sum * z + 0x1.5555555555546p-5;
    return sum * z - 0.5;
}

#include "math/real.h"

BUILTIN double libclc_sincos(double angle, private double *cosine);

RARE double sine_of_large(double angle, uint quarters) {
    double cosine, sine = libclc_sincos(angle, &cosine);
    return quarters ? cosine : sine;
}

#include "math/exponential.h"
#include "math/logarithm.h"
#include "math/power.h"
#include "math/remainder.h"
#include "math/trigonometry.h"

// libclc's lose the sign of zero.
BUILTIN double libclc_asinpi(double x);
BUILTIN double libclc_atanpi(double x);
BUILTIN double asinpi(double x) { return copysign(libclc_asinpi(x), x); }
BUILTIN double atanpi(double x) { return copysign(libclc_atanpi(x), x); }

// log(gamma(x)) by Stirling's series, for x >= 10.
HELPER Wide log_gamma_of_large(Wide x) {
    double r = 1 / x.high, z = r * r;
    double sum = -3617.0 / 122400;
    sum = sum * z + 1.0 / 156;
    sum = sum * z - 691.0 / 360360;
    sum = sum * z + 1.0 / 1188;
    sum = sum * z - 1.0 / 1680;
    sum = sum * z + 1.0 / 1260;
    sum = sum * z - 1.0 / 360;
    sum = sum * z + 1.0 / 12;

    const Wide log_root_two_pi = {0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55};
    Wide logarithm = wide_log(x.high);
    Wide total = add_smaller(multiply(logarithm, widen(x.high - 0.5)), widen(-x.high));
    total = add_smaller(total, log_root_two_pi);
    return add_smaller(total, widen(sum * r + x.low * (logarithm.high - r / 2)));
}

BUILTIN double tgamma(double x) {
    // Gamma overflows before 172, and its reflection underflows before 190.
    double size = fmin(fabs(x), 190.0);

    // gamma(size) = gamma(size + n) / (size (size + 1) ... (size + n - 1))
    Wide shifted = widen(size), divisor = widen(1.0);
    while (shifted.high < 10) {
        divisor = multiply(divisor, shifted);
        shifted = shifted.high < 1 ? add_smaller(widen(1.0), shifted) : add_smaller(shifted, widen(1.0));
    }
    Wide logarithm = log_gamma_of_large(shifted);
    double steps = divisor.high + divisor.low;

    // gamma(x) = pi / (size sin(pi x) gamma(size)), for negative x
    double factor = x > 0 ? 1 / steps : M_PI * (steps / size) / sinpi(x);
    double sign = x > 0 ? 1 : -1;
    double result = scaled_exp(factor, sign * logarithm.high, sign * logarithm.low);
    if (size < 0x1p-60 || isnan(x))
        return 1 / x;
    return x < 0 && x == floor(x) ? NAN : result;
}
