// Exponentials and hyperbolic functions of a `real`. Each splits its argument into n ln(2) + r.

// For |r| <= ln(2) / 2.
HELPER real small_exp(real r) { return (exp_series(r) * r + 1) * r + 1; }

HELPER real minus_multiple_of_ln2(real x, real n) { return (x - n * LN2_HIGH) - n * LN2_LOW; }

// factor * exp(high + low), with no overflow or underflow on the way.
HELPER real scaled_exp(real factor, real high, real low) {
    real x = bound(high, EXP_LOWEST, EXP_HIGHEST);
    Whole n = nearest(x, LOG2_E, 0);
    real r = minus_multiple_of_ln2(x, n.value) + (x == high ? low : REAL(-0.0));
    return scale(factor * small_exp(r), n.integer);
}

BUILTIN real exp(real x) { return scaled_exp(1, x, REAL(-0.0)); }

BUILTIN real exp2(real x) {
    x = bound(x, EXP_LOWEST * LOG2_E, EXP_HIGHEST * LOG2_E);
    Whole n = nearest(x, 1, 0);
    return scale(small_exp((x - n.value) * LN2), n.integer);
}

BUILTIN real exp10(real x) {
    x = bound(x, EXP_LOWEST * LOG10_E, EXP_HIGHEST * LOG10_E);
    Whole n = nearest(x, LOG2_10, 0);
    real r = (x - n.value * LOG10_2_HIGH) - n.value * LOG10_2_LOW;
    return scale(small_exp(r * LN10), n.integer);
}

// exp(x) - 1, for |x| <= EXP_DOMINANT.
HELPER real moderate_expm1(real x) {
    Whole n = nearest(x, LOG2_E, 0);
    real r = minus_multiple_of_ln2(x, n.value), power = two_to_the(n.integer);
    return power * ((r * r) * exp_series(r) + r) + (power - 1);
}

BUILTIN real expm1(real x) {
    real moderate = moderate_expm1(bound(x, -EXP_DOMINANT, EXP_DOMINANT));
    return x > EXP_DOMINANT ? exp(x) : x == 0 ? x : moderate;
}

HELPER real half_of_exp(real x) { return scaled_exp(REAL(0.5), x, REAL(-0.0)); }

BUILTIN real cosh(real x) {
    real rising = half_of_exp(fabs(x));
    return rising + REAL(0.25) / rising;
}

BUILTIN real sinh(real x) {
    real size = fabs(x), t = moderate_expm1(bound(size, 0, EXP_DOMINANT));
    return copysign(size > EXP_DOMINANT ? half_of_exp(size) : (t + quotient(t, t + 1)) / 2, x);
}

BUILTIN real tanh(real x) {
    real t = moderate_expm1(bound(2 * fabs(x), 0, EXP_DOMINANT));
    return copysign(quotient(t, t + 2), x);
}

// Two steps bring n into range. Going down, they stop short of the denormals unless the result is
// zero anyway, so that only the last multiplication rounds.
BUILTIN real ldexp(real x, int n) {
    const int highest = EXPONENT_BIAS, lowest = 1 - EXPONENT_BIAS;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        int step = n > highest ? highest : n < lowest ? lowest + FRACTION_BITS + 1 : 0;
        x *= two_to_the(step);
        n -= step;
    }
    return x * two_to_the(clamp(n, lowest, highest));
}
