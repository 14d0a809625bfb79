// Powers and roots of a `real`.

// x^y, for x >= 0. Where the product of y and log(x) is NaN, so is this.
HELPER real positive_power(real x, Wide y) {
    Wide logarithm = wide_log(x);
    Wide product = multiply((Wide){log_or_special(x, logarithm.high), logarithm.low}, y);
    return scaled_exp(1, product.high, product.low);
}

HELPER Wide widen_int(int n) { return (Wide){n, (int)(n - (long)(real)n)}; }

// pow(x, y), given a `magnitude` that is |x|^y if x is finite and not zero, and y is finite.
HELPER real unusual_power(real x, real y, real magnitude) {
    real size = fabs(x), limit = size == 1 ? 1 : (size > 1) == (y > 0) ? INFINITY : 0;
    real result = size == 0 || size == INFINITY || fabs(y) == INFINITY ? limit : magnitude;
    bool is_whole = trunc(y) == y, is_odd = is_whole && trunc(y / 2) != y / 2;
    result = is_odd ? flip_sign_by(x, result) : result;
    result = isunordered(x, y) || (x < 0 && size < INFINITY && !is_whole) ? NAN : result;
    return y == 0 || x == 1 ? 1 : result;
}

// The tests for a square cost little, and remove all the rest where the exponent is a constant.

BUILTIN real pow(real x, real y) {
    Wide logarithm = wide_log(fabs(x));
    real high = logarithm.high * y;
    real result = scaled_exp(1, high, logarithm.low * y + fma(logarithm.high, y, -high));
    if (UNLIKELY(!((x > 0) & (x + fabs(y) < INFINITY))))
        result = unusual_power(x, y, result);
    return y == 2 ? x * x : result;
}

BUILTIN real powr(real x, real y) {
    real result = positive_power(x, widen(y));
    return x < 0 ? NAN : y == 2 ? x * x : result;
}

BUILTIN real pown(real x, int n) {
    real result = positive_power(fabs(x), widen_int(n));
    return n == 2 ? x * x : n == 0 ? 1 : n & 1 ? flip_sign_by(x, result) : result;
}

BUILTIN real rootn(real x, int n) {
    Wide degree = widen_int(n);
    real inverse = 1 / degree.high;
    real residue = fma(-inverse, degree.high, 1) - inverse * degree.low;
    real result = positive_power(fabs(x), (Wide){inverse, residue * inverse});
    return n & 1 ? flip_sign_by(x, result) : n == 0 || x < 0 ? NAN : result;
}

// Multiplies a guess at size^(-1/3) by the series for (1 - error)^(-1/3).
HELPER real refine_inverse_cube_root(real size, real guess) {
    real error = 1 - (size * guess) * (guess * guess);
    real series = (REAL(14.0) / 81 * error + REAL(2.0) / 9) * error + REAL(1.0) / 3;
    return (guess * error) * series + guess;
}

BUILTIN real cbrt(real x) {
    // Scaling keeps the last step's residue clear of the denormals.
    bool is_tiny = fabs(x) < REAL(0x1p-30);
    real size = is_tiny ? fabs(x) * two_to_the(3 * FRACTION_BITS) : fabs(x);

    // The bits of a number are nearly its logarithm, so a third of them gives a guess within 3.5%.
    const int unused = 8 * sizeof(real) - 32;
    const float offset = (EXPONENT_BIAS * 4.0f / 3 - 0.068f) * (1 << (FRACTION_BITS - unused));
    real inverse = AS_REAL((bits)(int)(offset - (int)(AS_BITS(size) >> unused) * (1.0f / 3)) << unused);
    inverse = refine_inverse_cube_root(size, inverse);
    if (unused > 0)
        inverse = refine_inverse_cube_root(size, inverse);

    real square = inverse * inverse, root = size * square;
    real root_squared = root * root, rounded_off = fma(root, root, -root_squared);
    real residue = fma(-root_squared, root, size) - rounded_off * root;
    root += residue * (square * (REAL(1.0) / 3));
    root = is_tiny ? root * two_to_the(-FRACTION_BITS) : root;
    return x != 0 && size < INFINITY ? copysign(root, x) : x;
}
