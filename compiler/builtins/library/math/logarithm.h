// Logarithms of a `real`.

// The number 2^exponent (1 + fraction), where 1 + fraction is between sqrt(1/2) and sqrt(2).
typedef struct {
    real exponent, fraction;
} Parts;

// For positive finite x.
HELPER Parts take_apart(real x) {
    bool is_denormal = x < SMALLEST_NORMAL;
    bits pattern = AS_BITS(is_denormal ? x * two_to_the(FRACTION_BITS) : x);
    bits exponent = (bits)((ulong)pattern - AS_BITS(REAL(0.70710678118654752))) >> FRACTION_BITS;
    real significand = AS_REAL((bits)((ulong)pattern - (exponent << FRACTION_BITS)));
    return (Parts){(real)(int)exponent - (is_denormal ? FRACTION_BITS : 0), significand - 1};
}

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

// With s = f / (2 + f), log(1 + f) = 2 s + s^3 (2 / 3 + ...).
HELPER Wide wide_log(real x) {
    Parts parts = take_apart(x);
    real f = parts.fraction;
    Wide divisor = add_smaller(widen(2), widen(f));
    real inverse = 1 / divisor.high, quotient = f * inverse;
    Wide s = {quotient, (fma(-quotient, divisor.high, f) - quotient * divisor.low) * inverse};

    Wide z = multiply(s, s);
    const Wide two_thirds = {REAL(2.0) / 3, TWO_THIRDS_LOW};
    Wide series = add_smaller(two_thirds, widen(z.high * atanh_series(z.high)));
    Wide sum = add_smaller((Wide){2 * s.high, 2 * s.low}, multiply(multiply(z, s), series));
    sum = add_smaller((Wide){parts.exponent * LN2_HIGH, parts.exponent * LN2_LOW}, sum);
    sum = add_smaller(widen(sum.high), widen(sum.low));
    return (Wide){log_or_special(x, sum.high), sum.low};
}
