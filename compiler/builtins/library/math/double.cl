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
#define ERF_LIMIT 6.0
#define ERFC_LIMIT 28.0
#define ERFC_CENTRE 3.0
// Beyond this, gamma overflows and its reflection underflows.
#define GAMMA_LIMIT 190.0

#define LN2_HIGH 0x1.62e42fefa4p-1
#define LN2_LOW -0x1.8432a1b0e2634p-43
#define LOG10_2_HIGH 0x1.34413509f8p-2
#define LOG10_2_LOW -0x1.80433b83b532ap-44
#define TWO_THIRDS_LOW 0x1.5555555555555p-55
#define LOG_ROOT_TWO_PI_HIGH 0x1.d67f1c864beb5p-1
#define LOG_ROOT_TWO_PI_LOW -0x1.65b5a1b7ff5dfp-55
#define HALF_PI_1 0x1.921fb54442d18p+0
#define HALF_PI_2 0x1.1a62633145c07p-54
#define HALF_PI_3 -0x1.f1976b7ed8fbcp-110

#include "math/series.h"

SERIES(exp_series,
       0x1.1f2224d5eb56ap-29, 0x1.af5f61a9a9b45p-26, 0x1.27e50e183aacdp-22, 0x1.71ddf7f6490c8p-19,
       0x1.a01a0190703b1p-16, 0x1.a01a01b00aee1p-13, 0x1.6c16c16c1a396p-10, 0x1.111111110f64ap-7,
       0x1.555555555554ep-5, 0x1.5555555555559p-3, 0.5)

SERIES(atanh_series,
       0x1.0e4a7c4e951cfp-3, 0x1.0f7f17d344633p-3, 0x1.3b1ef4cb53026p-3, 0x1.745ce9b438a73p-3,
       0x1.c71c722debbe7p-3, 0x1.2492492457797p-2, 0x1.9999999999b33p-2)

// With s = f / (2 + f), log(1 + f) is 2 atanh(s), and 2 s = f - s f.
HELPER double log_beyond_linear(double f, double extra) {
    double s = f / (2 + f), z = s * s;
    return extra - s * (f - z * (atanh_series(z) * z + 2.0 / 3));
}

SERIES(wide_sine_series,
       0x1.880605ba18f21p-49, -0x1.ae41f45b8a0dcp-41, 0x1.6123c7741c02cp-33, -0x1.ae6454c0638c7p-26,
       0x1.71de3a527ac39p-19, -0x1.a01a01a01490ep-13, 0x1.11111111110c5p-7, -0x1.5555555555555p-3)

SERIES(sine_series,
       0x1.5d6fff637cc4cp-33, -0x1.ae5df0172f20ap-26, 0x1.71de34e50ccf9p-19, -0x1.a01a019b6ec6fp-13,
       0x1.111111110f3a8p-7, -0x1.5555555555546p-3)

SERIES(cosine_series,
       -0x1.8f70ee573775dp-37, 0x1.1ee971484c8aap-29, -0x1.27e4f74f36242p-22, 0x1.a01a019ba41e2p-16,
       -0x1.6c16c16c1461bp-10, 0x1.5555555555546p-5, -0.5)

SERIES(atan_series,
       -0x1.4a2bb05843febp-16, 0x1.c824eb3657937p-13, -0x1.2aced437a67e3p-10, 0x1.f0e78059cda5ep-9,
       -0x1.291161f6fd573p-7, 0x1.1397e6863be52p-6, -0x1.a499fbade7921p-6, 0x1.16206c65d806dp-5,
       -0x1.4eb75e17df564p-5, 0x1.7ea4ed9c4deffp-5, -0x1.ad1d3c54bf2d9p-5, 0x1.e17286e0dc9d3p-5,
       -0x1.1108135f59fabp-4, 0x1.3b129f8d3ac9fp-4, -0x1.745d00489bd71p-4, 0x1.c71c707e39cbdp-4,
       -0x1.2492491f00d45p-3, 0x1.9999999980c54p-3, -0x1.555555555541ap-2)

SERIES(asin_series,
       0x1.d72b2bc8155f8p-6, -0x1.e6aaa8a0a04ccp-7, 0x1.1d189408314eep-6, 0x1.65a9c4dfcf8b2p-8,
       0x1.52420b04b37bep-7, 0x1.782651caa6547p-7, 0x1.c9cf07674736ap-7, 0x1.1c4d35cf95421p-6,
       0x1.6e8bb1c8209a2p-6, 0x1.f1c71c1db0623p-6, 0x1.6db6db6e31f13p-5, 0x1.3333333332ecap-4,
       0x1.5555555555556p-3)

SERIES(erf_series,
       -0x1.dc96e9e161addp-48, 0x1.3487a367bcf6ep-42, -0x1.677011211aaefp-38, 0x1.ea746a51d6b77p-35,
       -0x1.a3402e83c3b44p-32, 0x1.9dbde23e72b56p-30, -0x1.04e52234afe3ep-30, -0x1.038509565a13dp-25,
       0x1.eaf256ec23621p-23, -0x1.01e8653c51d14p-20, 0x1.5c60ddf0e57ffp-19, -0x1.f9975299d617ap-19,
       -0x1.5d509d8b1fa39p-19, 0x1.e990156dd7e3dp-16, -0x1.0d4f882c4a287p-14, -0x1.b40992bf4ad24p-16,
       0x1.35699c6f8743ap-11, -0x1.bca6eb86cf004p-10, 0x1.b6b704c9096bap-13, 0x1.3966857fd1869p-6,
       -0x1.a4f4e2a1794e4p-4, -0x1.45f306dc9caaap-1, -0x1.20dd750429b6cp+0)

SERIES(erfc_series,
       -0x1.d44662b390705p-29, -0x1.2098bef84635ep-29, 0x1.48b8bfb2a773ep-25, 0x1.830203f21b1a6p-25,
       -0x1.d228978679182p-23, -0x1.b284440b57c7ep-22, 0x1.0892a1d344903p-20, 0x1.72bc24a10d92bp-19,
       -0x1.3e41726851cc7p-18, -0x1.2514624592704p-16, 0x1.fdf54aa6bb14fp-16, 0x1.c324b8e887a0dp-14,
       -0x1.2238db302be3cp-12, -0x1.1f78de6188047p-11, 0x1.8dae39973df4bp-9, -0x1.3dd3e737a5112p-10,
       -0x1.b78993d5668b6p-6, 0x1.e995f11b1fcacp-4, -0x1.3deb21415e7c7p-2, 0x1.2e326945de249p-1,
       -0x1.c44c471baa368p-1, 0x1.12f21ddd9f5e2p+0)

HELPER double quotient(double top, double bottom) { return top / bottom; }

#include "math/real.h"

BUILTIN double libclc_sincos(double angle, private double *cosine);

RARE double sine_of_large(double angle, uint quarters) {
    double cosine, sine = libclc_sincos(angle, &cosine);
    return quarters ? cosine : sine;
}

#include "math/exponential.h"
#include "math/error_function.h"
#include "math/logarithm.h"
#include "math/inverse.h"
#include "math/power.h"
#include "math/remainder.h"
#include "math/trigonometry.h"
#include "math/gamma.h"

// libclc's lose the sign of zero.
BUILTIN double libclc_asinpi(double x);
BUILTIN double libclc_atanpi(double x);
BUILTIN double asinpi(double x) { return copysign(libclc_asinpi(x), x); }
BUILTIN double atanpi(double x) { return copysign(libclc_atanpi(x), x); }
