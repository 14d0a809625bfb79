// Inverse sines, cosines and hyperbolic functions of a `real`.

// asin(size) up to 1/2. Beyond that, acos(size) / 2, which is asin(sqrt((1 - size) / 2)).
HELPER Wide small_arcsine(real size) {
    real z = size > REAL(0.5) ? REAL(0.5) - size / 2 : size * size;
    real s = size > REAL(0.5) ? sqrt(z) : size;
    // The root's rounding matters where it is near 1/2, and there it is about z - s^2.
    real rounded_off = size > REAL(0.5) ? fma(-s, s, z) : 0;
    return (Wide){s, (s * z) * asin_series(z) + rounded_off};
}

BUILTIN real asin(real x) {
    Wide angle = small_arcsine(fabs(x));
    real near_an_end = (HALF_PI_1 - 2 * angle.high) + (HALF_PI_2 - 2 * angle.low);
    return copysign(fabs(x) > REAL(0.5) ? near_an_end : angle.high + angle.low, x);
}

BUILTIN real acos(real x) {
    Wide parts = small_arcsine(fabs(x));
    real angle = flip_sign_by(x, parts.high + parts.low);
    real near_an_end = 2 * angle + (x < 0 ? 2 * HALF_PI_1 : 0);
    return fabs(x) > REAL(0.5) ? near_an_end : HALF_PI_1 - (angle - HALF_PI_2);
}

// Beyond this, 1 vanishes beside x, so both asinh(x) and acosh(x) are log(2 x).
#define DOMINANT two_to_the(FRACTION_BITS + 1)

BUILTIN real asinh(real x) {
    real size = fabs(x), square = size * size;
    real moderate = size + quotient(square, 1 + sqrt(1 + square));
    real result = log_of_one_plus(size > DOMINANT ? size : moderate, size > DOMINANT);
    return size < INFINITY ? copysign(result, x) : x;
}

BUILTIN real acosh(real x) {
    real t = x - 1, moderate = t + sqrt(t * t + 2 * t);
    real result = log_of_one_plus(x > DOMINANT ? x : moderate, x > DOMINANT);
    return x < 1 ? NAN : x < INFINITY ? result : x;
}

BUILTIN real atanh(real x) {
    real size = fabs(x), twice = 2 * size;
    real result = log_of_one_plus(twice + quotient(twice * size, 1 - size), 0) / 2;
    return size < 1 ? copysign(result, x) : size == 1 ? x * INFINITY : NAN;
}
