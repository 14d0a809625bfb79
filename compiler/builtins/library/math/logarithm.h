// Logarithms of a `real`.

#define ROOT_OF_HALF REAL(0.70710678118654752)

// The number 2^exponent (1 + fraction), where 1 + fraction is between sqrt(1/2) and sqrt(2).
typedef struct {
    real exponent, fraction;
} Parts;

// The exponent of Parts, for a positive normal x.
HELPER bits nearest_exponent(real x) { return (bits)((ulong)AS_BITS(x) - AS_BITS(ROOT_OF_HALF)) >> FRACTION_BITS; }

// x / 2^exponent, where that is normal.
HELPER real without_exponent(real x, bits exponent) {
    return AS_REAL((bits)((ulong)AS_BITS(x) - (exponent << FRACTION_BITS)));
}

// For positive finite x.
HELPER Parts take_apart(real x) {
    bool is_denormal = x < SMALLEST_NORMAL;
    real normal = is_denormal ? x * two_to_the(FRACTION_BITS) : x;
    bits exponent = nearest_exponent(normal);
    real significand = without_exponent(normal, exponent);
    return (Parts){(real)(int)exponent - (is_denormal ? FRACTION_BITS : 0), significand - 1};
}

HELPER real log_near_one(real f) { return log_beyond_linear(f, f); }

// Every logarithm's result where x is not positive and finite, and else `ordinary`.
HELPER real log_or_special(real x, real ordinary) {
    real special = x == 0 ? -INFINITY : x > 0 ? INFINITY : NAN;
    return x > 0 && x < INFINITY ? ordinary : special;
}

BUILTIN real log(real x) {
    Parts parts = take_apart(x);
    return log_or_special(x, parts.exponent * LN2 + log_near_one(parts.fraction));
}

BUILTIN real log2(real x) {
    Parts parts = take_apart(x);
    return log_or_special(x, log_near_one(parts.fraction) * LOG2_E + parts.exponent);
}

BUILTIN real log10(real x) {
    Parts parts = take_apart(x);
    real small = log_near_one(parts.fraction) * LOG10_E + parts.exponent * LOG10_2_LOW;
    return log_or_special(x, parts.exponent * LOG10_2_HIGH + small);
}

// log(2^doublings (1 + x)), for a finite x above -1. It never forms 1 + x, which would round.
HELPER real log_of_one_plus(real x, int doublings) {
    bits exponent = nearest_exponent(1 + x);
    real scaled = without_exponent(x, exponent);
    real scaled_one = exponent < EXPONENT_BIAS ? two_to_the(-exponent) : 0;
    real power = (int)exponent + doublings, f = scaled + (scaled_one - 1);
    Wide linear = add_smaller((Wide){power * LN2_HIGH, power * LN2_LOW}, widen(f));
    return linear.high + log_beyond_linear(f, linear.low);
}

BUILTIN real log1p(real x) { return x == 0 ? x : log_or_special(1 + x, log_of_one_plus(x, 0)); }

// For positive finite x. With s = f / (2 + f), log(1 + f) = 2 s + 2 s^3 / 3 + s^5 (2 / 5 + ...).
HELPER Wide wide_log(real x) {
    Parts parts = take_apart(x);
    real f = parts.fraction, inverse = quotient(1, 2 + f), s = f * inverse;
    real s_low = fma(-s, f, f - 2 * s) * inverse;

    // Only the first two terms need more than one word.
    const real two_thirds = REAL(2.0) / 3;
    real z = s * s, cube = s * z, cube_low = fma(s, z, -cube) + s * fma(s, s, -z);
    real high = fma(cube, two_thirds, 2 * s), low = fma(cube, two_thirds, 2 * s - high);
    low += cube_low * two_thirds;
    low += s_low * ((2 * z + 2) * z + 2);
    low += cube * (z * atanh_series(z) + TWO_THIRDS_LOW);

    Wide sum = add_smaller((Wide){parts.exponent * LN2_HIGH, parts.exponent * LN2_LOW}, (Wide){high, low});
    return add_smaller(widen(sum.high), widen(sum.low));
}
