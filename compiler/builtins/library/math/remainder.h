// Exact remainders of a `real`.

// The remainder of x / y rounded down, for finite x >= 0 and y > 0, and the quotient's low bits.
// Each step takes off a multiple of y whose factor is small enough to be exact.
HELPER real divide(real x, real y, private uint *quotient) {
    *quotient = 0;
    while (x >= y) {
        int shift = 0;
        if (UNLIKELY(x >= y * two_to_the(FRACTION_BITS - 1)))
            shift = ilogb(x) - ilogb(y) - (FRACTION_BITS - 2);
        real divisor = ldexp(y, shift), factor = trunc(x / divisor);
        x = fma(-factor, divisor, x);
        bool overshot = x < 0;
        x += overshot ? divisor : 0;
        *quotient += shift < 32 ? (uint)((bits)factor - overshot) << shift : 0;
    }
    return x;
}

HELPER bool has_remainder(real x, real y) { return isfinite(x) && fabs(y) > 0; }

BUILTIN real fmod(real x, real y) {
    uint quotient;
    return has_remainder(x, y) ? copysign(divide(fabs(x), fabs(y), &quotient), x) : NAN;
}

BUILTIN real remquo(real x, real y, private int *low_bits) {
    uint quotient = 0;
    real size = fabs(y), rest = has_remainder(x, y) ? divide(fabs(x), size, &quotient) : NAN;
    bool rounds_up = 2 * rest > size || (2 * rest == size && size < INFINITY && (quotient & 1));
    quotient = (quotient + rounds_up) & 0x7f;
    *low_bits = signbit(x) == signbit(y) ? quotient : -quotient;
    return flip_sign_by(x, rounds_up ? rest - size : rest);
}

BUILTIN real remainder(real x, real y) {
    int low_bits;
    return remquo(x, y, &low_bits);
}
