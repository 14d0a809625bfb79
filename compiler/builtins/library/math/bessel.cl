// POSIX's Bessel functions of whole orders, for images that other compilers have made. Near a zero of
// the function, the error is small only beside its amplitude.
#include "common.h"

// From here on, the terms of Hankel's expansion get small enough before they grow.
#define LARGE 25.0
// Below this, the first term of each series is enough.
#define TINY 1e-9
#define EULER_GAMMA 0.57721566490153286061

// J and Y, in that order, for the order 0 or 1 and a large x.
static double2 by_expansion(int order, double x) {
    if (isinf(x)) return 0;
    double sums[2] = {1, 0}, term = 1;
    for (int k = 1; k < 2 * LARGE && fabs(term) > 1e-18; k++) {
        term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8.0 * k) / x;
        sums[k & 1] += k & 2 ? -term : term;
    }
    // The phase is x - pi/4 - order * pi/2. Subtracting would lose the digits of a large x.
    double cosine, sine = sincos(x, &cosine);
    double2 phase = order ? (double2)(sine - cosine, -sine - cosine) : (double2)(cosine + sine, sine - cosine);
    return (sums[0] * phase + sums[1] * (double2)(-phase.y, phase.x)) * (M_2_SQRTPI / 2) * rsqrt(x);
}

typedef struct {
    double j[2], y[2], j_wanted;
} Values;

// Miller's recurrence down from a high order, and Neumann's series for Y along the way.
static Values by_recurrence(uint wanted, double x) {
    double above = 0, here = 1, at_wanted = 0, norm = 0, sums[2] = {0, 0};
    double highest = fmax(wanted, x);
    for (ulong k = (ulong)(highest + 20 + 12 * cbrt(highest)); k > 0; k--) {
        double below = 2.0 * k / x * here - above;
        if (k == wanted) at_wanted = here;
        if (k % 2 == 0) {
            double weight = (k & 2 ? -2.0 : 2.0) / k;
            norm += 2 * here, sums[0] += weight * here, sums[1] += weight * (below - above);
        }
        above = here, here = below;
        if (fabs(here) > 0x1p500) {
            above *= 0x1p-500, here *= 0x1p-500, at_wanted *= 0x1p-500;
            norm *= 0x1p-500, sums[0] *= 0x1p-500, sums[1] *= 0x1p-500;
        }
    }
    norm += here;
    double j0 = here / norm, j1 = above / norm, factor = log(x / 2) + EULER_GAMMA;
    double y0 = M_2_PI * (factor * j0 - 2 * sums[0] / norm);
    double y1 = M_2_PI * (factor * j1 - j0 / x + sums[1] / norm);
    return (Values){{j0, j1}, {y0, y1}, at_wanted / norm};
}

static Values first_orders(double x) {
    if (x < TINY) return (Values){{1, x / 2}, {M_2_PI * (log(x) - M_LN2 + EULER_GAMMA), -M_2_PI / x}};
    if (x < LARGE) return by_recurrence(0, x);
    double2 zero = by_expansion(0, x), one = by_expansion(1, x);
    return (Values){{zero.x, one.x}, {zero.y, one.y}};
}

// This is stable for Y, and for J while the order is below x.
static double recur_upwards(private double *first, uint order, double x) {
    double below = first[0], here = first[order > 0];
    for (uint k = 1; k < order && !isinf(here); k++) {
        double above = 2.0 * k / x * here - below;
        below = here, here = above;
    }
    return here;
}

static double j_of_positive(uint order, double x) {
    if (order < 2 || order < x) {
        Values first = first_orders(x);
        return recur_upwards(first.j, order, x);
    }
    // The first term of the series bounds the value.
    if (order * log(x / 2) - lgamma(order + 1.0) < -750) return 0;
    if (x < TINY) return pown(x / 2, (int)order) / tgamma(order + 1.0);
    return by_recurrence(order, x).j_wanted;
}

__attribute__((noinline)) double __gantry_c_jn(int n, double x) {
    if (isnan(x)) return x;
    double value = j_of_positive(abs(n), fabs(x));
    return n & 1 && (n < 0) != signbit(x) ? -value : value;
}

__attribute__((noinline)) double __gantry_c_yn(int n, double x) {
    if (!(x >= 0)) return NAN;
    Values first = first_orders(fabs(x));
    double value = recur_upwards(first.y, abs(n), fabs(x));
    return n & 1 && n < 0 ? -value : value;
}

#define FIXED_ORDERS(kind) \
    double __gantry_c_##kind##0(double x) { return __gantry_c_##kind##n(0, x); } \
    double __gantry_c_##kind##1(double x) { return __gantry_c_##kind##n(1, x); } \
    float __gantry_c_##kind##0f(float x) { return __gantry_c_##kind##n(0, x); } \
    float __gantry_c_##kind##1f(float x) { return __gantry_c_##kind##n(1, x); } \
    float __gantry_c_##kind##nf(int n, float x) { return __gantry_c_##kind##n(n, x); }
FIXED_ORDERS(j)
FIXED_ORDERS(y)
