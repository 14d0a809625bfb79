// Powers and roots of a `real`.

// x^y, for x >= 0. Where the product of y and log(x) is NaN, so is this.
HELPER real positive_power(real x, Wide y) {
    Wide product = multiply(wide_log(x), y);
    return scaled_exp(1, product.high, product.low);
}

HELPER Wide widen_int(int n) { return (Wide){n, (int)(n - (long)(real)n)}; }

// The tests for a square cost little, and remove all the rest where the exponent is a constant.

BUILTIN real pow(real x, real y) {
    real size = fabs(x);
    real result = size == 1 && !isnan(y) ? 1 : positive_power(size, widen(y));
    bool is_whole = trunc(y) == y, is_odd = is_whole && trunc(y / 2) != y / 2;
    result = is_odd ? flip_sign_by(x, result) : result;
    result = x < 0 && size < INFINITY && !is_whole ? NAN : result;
    return y == 2 ? x * x : y == 0 || x == 1 ? 1 : result;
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
