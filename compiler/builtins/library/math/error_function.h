// The error function of a `real`, and its complement.

BUILTIN real erf(real x) {
    real size = fabs(x) > ERF_LIMIT ? ERF_LIMIT : fabs(x);
    return copysign(moderate_expm1(size * erf_series(size)), x);
}

BUILTIN real erfc(real x) {
    real size = fabs(x) > ERFC_LIMIT ? ERFC_LIMIT : fabs(x);
    real inverse = quotient(1, size + ERFC_CENTRE), square = size * size;
    real factor = inverse * erfc_series((size - ERFC_CENTRE) * inverse);
    real tail = scaled_exp(factor, -square, fma(-size, size, square));
    return x == 0 ? 1 : x < 0 ? 2 - tail : tail;
}
