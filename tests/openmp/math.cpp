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

// Their errors are measured against the amplitude, where they oscillate.
static void compare_bessel_functions() {
    enum { POINTS = 12, ORDERS = 5 };
    double points[POINTS] = {1e-12, 1e-3, 0.5, 2.404825557695773, 7, 13.3, 24.9, 25.1, 41, 333.3, 1e10, -3};
    int orders[ORDERS] = {0, 1, 2, -5, 20};
    double results[POINTS][ORDERS + 1][2];
    int our_orders = 0;
#pragma omp target parallel for map(to : points, orders) map(from : results, our_orders)
    for (int i = 0; i < POINTS; i++) {
#ifdef __AMDGCN__ // Clang's header computes the higher ones itself, and badly.
        if (i == 0) our_orders = 2;
#else
        if (i == 0) our_orders = ORDERS;
#endif
        for (int k = 0; k < ORDERS; k++)
            results[i][k][0] = jn(orders[k], points[i]), results[i][k][1] = yn(orders[k], std::fabs(points[i]));
        results[i][ORDERS][0] = j0(points[i]), results[i][ORDERS][1] = y1(std::fabs(points[i]));
    }
    for (int i = 0; i < POINTS; i++) {
        double size = std::fabs(points[i]);
        CHECK(our_orders >= 2);
        CHECK(results[i][ORDERS][0] == results[i][0][0] && results[i][ORDERS][1] == results[i][1][1]);
        for (int k = 0; k < our_orders; k++) {
            double wanted[] = {jn(orders[k], points[i]), yn(orders[k], size)};
            for (int kind : {0, 1}) {
                double scale = size > std::abs(orders[k]) ? std::hypot(wanted[0], wanted[1]) : std::fabs(wanted[kind]);
                bool is_close = std::fabs(results[i][k][kind] - wanted[kind]) <= 1e-14 * scale;
                if (!is_close) printf("order %d at %g is %.17g, not %.17g\n", orders[k], points[i], results[i][k][kind], wanted[kind]);
                CHECK(is_close);
            }
        }
    }
}

int main() {
    check_that_regions_run_in_device_memory();
    compare<float>();
    compare<double>();
    compare_bessel_functions();
}
