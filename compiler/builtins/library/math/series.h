// Polynomials in a `real`.

// Horner's rule is one chain of dependent steps, for which a CPU has to wait. From this many
// coefficients on, they go in pairs, which makes the chain half as long.
#define LONG_SERIES 10

HELPER real polynomial(real x, constant real *coefficients, int count) {
    real sum = coefficients[0];
    int next = 1;
    if (count >= LONG_SERIES) {
#pragma unroll
        for (; next + 2 < count; next += 2)
            sum = sum * (x * x) + (coefficients[next] * x + coefficients[next + 1]);
    }
#pragma unroll
    for (; next < count; next++)
        sum = sum * x + coefficients[next];
    return sum;
}

// Defines a function from its coefficients, the highest first.
#define SERIES(name, ...)                                                        \
    HELPER real name(real x) {                                                   \
        static constant real coefficients[] = {__VA_ARGS__};                     \
        return polynomial(x, coefficients, sizeof coefficients / sizeof(real));  \
    }
