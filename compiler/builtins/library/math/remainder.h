// Exact remainders of a `real`.

// Below this, even a GPU's approximate quotient is within a half of the true one.
#define EASY_QUOTIENT_BITS (FRACTION_BITS - 3)

// The remainder of x / y rounded down, and the quotient's low bits, for an easy quotient.
HELPER real divide_once(real x, real y, private uint *quotient) {
    Whole factor = nearest(x / y, 1, 0);
    real rest = fma(-factor.value, y, x);
    *quotient = x < y ? 0 : (uint)factor.integer - (rest < 0);
    return x < y ? x : rest < 0 ? rest + y : rest;
}

HELPER bool is_easy(real x, real y) { return x < y * two_to_the(EASY_QUOTIENT_BITS); }

// Takes off multiples of 128 y, which keeps the low bits that remquo reports.
RARE real until_easy(real x, real y) {
    while (!is_easy(x, y)) {
        uint quotient;
        int shift = max(ilogb(x) - ilogb(y) - (EASY_QUOTIENT_BITS - 1), 7);
        x = divide_once(x, ldexp(y, shift), &quotient);
    }
    return x;
}

// As divide_once, for any sizes x and y.
HELPER real divide(real x, real y, private uint *quotient) {
    bool has_remainder = x < INFINITY && y > 0;
    if (UNLIKELY(has_remainder && !is_easy(x, y)))
        x = until_easy(x, y);
    real rest = divide_once(x, y, quotient);
    *quotient = has_remainder ? *quotient : 0;
    return has_remainder ? rest : NAN;
}

BUILTIN real fmod(real x, real y) {
    uint quotient;
    return flip_sign_by(x, divide(fabs(x), fabs(y), &quotient));
}

BUILTIN real remquo(real x, real y, private int *low_bits) {
    uint quotient;
    real size = fabs(y), rest = divide(fabs(x), size, &quotient);
    bool rounds_up = 2 * rest > size || (2 * rest == size && size < INFINITY && (quotient & 1));
    quotient = (quotient + rounds_up) & 0x7f;
    *low_bits = signbit(x) == signbit(y) ? quotient : -quotient;
    return flip_sign_by(x, rounds_up ? rest - size : rest);
}

BUILTIN real remainder(real x, real y) {
    int low_bits;
    return remquo(x, y, &low_bits);
}
