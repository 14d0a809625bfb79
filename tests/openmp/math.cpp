// C's and C++'s math functions in a region, against the host's.
#include "device.h"
#include <cmath>
#include <complex>
#include <limits>

enum { INPUTS = 4, MAX_RESULTS = 80 };

#pragma omp declare target
// For 0 < x < 1. Returns the number of results.
template <class T> int evaluate(T x, T *results) {
    T *next = results, y = x * 37 + 1, whole;
    int exponent, quotient;
    for (T value : {std::acos(x), std::asin(x), std::atan(y), std::atan2(x, -y), std::acosh(y), std::asinh(y),
                    std::atanh(x), std::cos(y), std::sin(y), std::tan(y), std::cosh(x), std::sinh(x), std::tanh(x),
                    std::exp(y), std::exp2(y), std::expm1(x), std::log(y), std::log2(y), std::log10(y), std::log1p(x),
                    std::logb(y), std::cbrt(y), std::sqrt(y), std::hypot(x, y), std::pow(y, x), (T)std::pow(y, 3),
                    std::erf(x), std::erfc(x), std::tgamma(x), std::lgamma(y + 3), std::ceil(y), std::floor(y),
                    std::trunc(-y), std::round(y), std::rint(y), std::nearbyint(y), std::fmod(y, x),
                    std::remainder(y, x), std::fdim(y, x), std::fmax(x, y), std::fmin(x, y), std::fma(x, y, x),
                    std::fabs(-y), std::copysign(y, -x), std::nextafter(x, y), std::ldexp(x, 5), std::scalbn(x, -3),
                    (T)std::ilogb(y), (T)std::lround(y), (T)std::llrint(y), (T)std::abs(-(int)y), (T)std::isnan(x),
                    (T)std::isinf(y / (x - x)), (T)std::isfinite(y), (T)std::signbit(-x)})
        *next++ = value;
    *next++ = std::frexp(y, &exponent);
    *next++ = exponent;
    *next++ = std::modf(y, &whole);
    *next++ = whole;
    *next++ = std::remquo(y, x, &quotient);
    *next++ = quotient % 8;
    std::complex<T> z(x, 1 - x), w(y, x);
    for (std::complex<T> value : {z * w, z / w, std::exp(z), std::log(w), std::sqrt(w), std::complex<T>(std::abs(w))}) {
        *next++ = value.real();
        *next++ = value.imag();
    }
    return next - results;
}
#pragma omp end declare target

template <class T> static void compare() {
    T inputs[INPUTS] = {0.0625, 0.3125, 0.59375, 0.90625}, results[INPUTS][MAX_RESULTS], wanted[MAX_RESULTS];
#pragma omp target parallel for map(to : inputs) map(from : results)
    for (int i = 0; i < INPUTS; i++) evaluate(inputs[i], results[i]);
    for (int i = 0; i < INPUTS; i++) {
        int count = evaluate(inputs[i], wanted);
        for (int j = 0; j < count; j++) {
            bool is_close = std::fabs(results[i][j] - wanted[j]) <= 8 * std::numeric_limits<T>::epsilon() * std::fabs(wanted[j]);
            if (!is_close) printf("result %d for %g is %.17g, not %.17g\n", j, inputs[i], results[i][j], wanted[j]);
            CHECK(is_close);
        }
    }
}

int main() {
    check_that_regions_run_in_device_memory();
    compare<float>();
    compare<double>();
}
