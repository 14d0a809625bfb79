// The gamma function of a `real`.

// log(gamma(x)) by Stirling's series, for x >= 10.
HELPER Wide log_gamma_of_large(Wide x) {
    real r = 1 / x.high, z = r * r;
    real sum = -REAL(3617.0) / 122400;
    sum = sum * z + REAL(1.0) / 156;
    sum = sum * z - REAL(691.0) / 360360;
    sum = sum * z + REAL(1.0) / 1188;
    sum = sum * z - REAL(1.0) / 1680;
    sum = sum * z + REAL(1.0) / 1260;
    sum = sum * z - REAL(1.0) / 360;
    sum = sum * z + REAL(1.0) / 12;

    const Wide log_root_two_pi = {LOG_ROOT_TWO_PI_HIGH, LOG_ROOT_TWO_PI_LOW};
    Wide logarithm = wide_log(x.high);
    Wide total = add_smaller(multiply(logarithm, widen(x.high - REAL(0.5))), widen(-x.high));
    total = add_smaller(total, log_root_two_pi);
    return add_smaller(total, widen(sum * r + x.low * (logarithm.high - r / 2)));
}

BUILTIN real tgamma(real x) {
    real size = fmin(fabs(x), GAMMA_LIMIT);

    // gamma(size) = gamma(size + n) / (size (size + 1) ... (size + n - 1))
    Wide shifted = widen(size), divisor = widen(1);
    while (shifted.high < 10) {
        divisor = multiply(divisor, shifted);
        shifted = shifted.high < 1 ? add_smaller(widen(1), shifted) : add_smaller(shifted, widen(1));
    }
    Wide logarithm = log_gamma_of_large(shifted);
    real steps = divisor.high + divisor.low;

    // gamma(x) = pi / (size sin(pi x) gamma(size)), for negative x
    real factor = x > 0 ? 1 / steps : REAL(3.14159265358979323846) * (steps / size) / sinpi(x);
    real sign = x > 0 ? 1 : -1;
    real result = scaled_exp(factor, sign * logarithm.high, sign * logarithm.low);
    if (size < REAL(0x1p-60) || isnan(x))
        return 1 / x;
    return x < 0 && x == floor(x) ? NAN : result;
}
