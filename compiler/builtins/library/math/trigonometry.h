// Sine, cosine and tangent of a `real`. The helpers take angles that are not negative.

HELPER real minus_quarter_turns(real angle, real count) {
    angle = fma(count, -HALF_PI_1, angle);
    angle = fma(count, -HALF_PI_2, angle);
    return fma(count, -HALF_PI_3, angle);
}

// For |r| <= pi / 2. Rounding must not take the result past 1, or acos(sin(x)) would be NaN.
HELPER real wide_sine(real r) { return bound((r * r * r) * wide_sine_series(r * r) + r, -1, 1); }

HELPER real easy_sine(real angle) {
    Whole halves = nearest(angle, INVERSE_PI, 0);
    return negate_if(halves.integer & 1, wide_sine(minus_quarter_turns(angle, 2 * halves.value)));
}

// The small angles apart, so that cos(0) is exactly 1 and its neighbours are too.
HELPER real easy_cosine(real angle) {
    Whole halves = nearest(angle, INVERSE_PI, REAL(-0.5));
    real sine = wide_sine(minus_quarter_turns(angle, 2 * halves.value + 1));
    return angle * angle < two_to_the(-FRACTION_BITS - 1) ? 1 : negate_if(~halves.integer & 1, sine);
}

BUILTIN real sin(real x) {
    real angle = fabs(x), sine = easy_sine(angle);
    if (UNLIKELY(angle > LARGEST_EASY_ANGLE))
        sine = sine_of_large(angle, 0);
    return flip_sign_by(x, sine);
}

BUILTIN real cos(real x) {
    real angle = fabs(x), cosine = easy_cosine(angle);
    if (UNLIKELY(angle > LARGEST_EASY_ANGLE))
        cosine = sine_of_large(angle, 1);
    return cosine;
}

BUILTIN real sincos(real x, private real *cosine_result) {
    real angle = fabs(x);
    Whole quarters = nearest(angle, 2 * INVERSE_PI, 0);
    real r = minus_quarter_turns(angle, quarters.value);
    real odd = small_sine(r), even = small_cosine(r);
    real sine = negate_if(quarters.integer & 2, quarters.integer & 1 ? even : odd);
    real cosine = negate_if((quarters.integer + 1) & 2, quarters.integer & 1 ? odd : even);
    if (UNLIKELY(angle > LARGEST_EASY_ANGLE)) {
        sine = sine_of_large(angle, 0);
        cosine = sine_of_large(angle, 1);
    }
    *cosine_result = cosine;
    return flip_sign_by(x, sine);
}

BUILTIN real tan(real x) {
    real cosine, sine = sincos(x, &cosine);
    return sine / cosine;
}

// sin(pi x) and cos(pi x). Reducing half turns is exact at any size. Adding 0 makes a zero positive.
HELPER real sincospi(real x, private real *cosine) {
    real halves = fabs(x) - 2 * floor(fabs(x) / 2);
    Whole quarters = nearest(halves, 2, 0);
    real rest = 2 * halves - quarters.value, r = rest * HALF_PI_1 + rest * HALF_PI_2;
    real odd = small_sine(r), even = small_cosine(r);
    *cosine = negate_if((quarters.integer + 1) & 2, quarters.integer & 1 ? odd : even) + 0;
    return flip_sign_by(x, negate_if(quarters.integer & 2, quarters.integer & 1 ? even : odd) + 0);
}

BUILTIN real sinpi(real x) {
    real cosine;
    return sincospi(x, &cosine);
}

BUILTIN real cospi(real x) {
    real cosine;
    sincospi(x, &cosine);
    return cosine;
}

BUILTIN real tanpi(real x) {
    real cosine, sine = sincospi(x, &cosine);
    return sine / cosine;
}

// The angle of a point in the first quadrant. The origin's is 0.
HELPER real quadrant_angle(real up, real across) {
    bool is_steep = up > across;
    real slope = (is_steep ? across : up) / (is_steep ? up : across);
    slope = up == across ? (up == 0 ? 0 : 1) : slope;
    real z = slope * slope, angle = (z * slope) * atan_series(z) + slope;
    return is_steep ? (HALF_PI_1 - angle) + HALF_PI_2 : angle;
}

BUILTIN real atan(real x) { return copysign(quadrant_angle(fabs(x), 1), x); }

BUILTIN real atan2(real y, real x) {
    real angle = quadrant_angle(fabs(y), fabs(x));
    return copysign(AS_BITS(x) < 0 ? (2 * HALF_PI_1 - angle) + 2 * HALF_PI_2 : angle, y);
}
