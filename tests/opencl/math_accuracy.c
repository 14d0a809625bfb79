/* The math functions that Gantry implements itself stay within OpenCL's error bounds, in both
 * precisions, on special values and on seeded numbers of every size. */
#include "support.h"
#include <float.h>

#ifndef VALUE_COUNT
#define VALUE_COUNT (1 << 15)
#endif
enum { N = VALUE_COUNT };

typedef long double exact;

static const exact PI = 3.14159265358979323846264338327950288L;

static exact exact_sinpi(exact x)
{
    exact r = remainderl(x, 2);
    return r == rintl(r) ? copysignl(0, x) : sinl(PI * (fabsl(r) > 0.5L ? copysignl(1, r) - r : r));
}

static exact exact_cospi(exact x) { return exact_sinpi(0.5L - fabsl(remainderl(x, 2))); }
static exact exact_rsqrt(exact x) { return 1 / sqrtl(x); }
static exact exact_ldexp(exact x, exact n) { return ldexpl(x, n); }

static exact exact_quotient(exact x, exact y)
{
    int low_bits = 0;
    return isnan(remquol(x, y, &low_bits)) ? 0 : low_bits % 8;
}

static const struct {
    const char *call;
    double ulps;
    exact (*unary)(exact), (*binary)(exact, exact);
} functions[] = {
    {"sin(x)", 4, sinl},       {"cos(x)", 4, cosl},          {"tan(x)", 5, tanl},
    {"exp(x)", 3, expl},       {"exp2(x)", 3, exp2l},        {"exp10(x)", 3, exp10l},
    {"expm1(x)", 3, expm1l},   {"log(x)", 3, logl},          {"log2(x)", 3, log2l},
    {"log10(x)", 3, log10l},   {"sinh(x)", 4, sinhl},        {"cosh(x)", 4, coshl},
    {"tanh(x)", 5, tanhl},     {"sinpi(x)", 4, exact_sinpi}, {"cospi(x)", 4, exact_cospi},
    {"erfc(x)", 16, erfcl},    {"tgamma(x)", 16, tgammal},   {"pow(x, y)", 16, NULL, powl},
    {"erf(x)", 16, erfl},      {"atan(x)", 5, atanl},        {"atan2(x, y)", 6, NULL, atan2l},
    {"asin(x)", 4, asinl},     {"acos(x)", 4, acosl},        {"cbrt(x)", 2, cbrtl},
    {"asinh(x)", 4, asinhl},   {"acosh(x)", 4, acoshl},      {"atanh(x)", 5, atanhl},
    {"log1p(x)", 2, log1pl},
    {"({ int q; remquo(x, y, &q); q % 8; })", 0, NULL, exact_quotient},
    {"fmod(x, y)", 0, NULL, fmodl}, {"remainder(x, y)", 0, NULL, remainderl},
    {"ldexp(x, (int)y)", 0.5, NULL, exact_ldexp}, {"rsqrt(x)", 2, exact_rsqrt},
};

static const double special[] = {0, 0.5, 1, 2, 3, 88.7, 103, 171.6, 709.7, 744, 1e5, 1e300,
                                 0x1.00c2p2, 0x1p-149, 0x1p-127, 0x1p-1074, FLT_MAX, DBL_MAX, INFINITY, NAN};

/* The first inputs pair every special value with every other. */
static double input(size_t index, int is_second, int digits)
{
    const size_t count = 2 * COUNT(special);
    if (index < count * count) {
        size_t which = is_second ? index / count : index % count;
        return which % 2 ? -special[which / 2] : special[which / 2];
    }
    int range = index % 2 ? 11 : digits == FLT_MANT_DIG ? 150 : 1075;
    double fraction = (random_below(1 << 30) + random_below(1 << 30) * 0x1p-30) * 0x1p-29 - 1;
    return ldexp(fraction, (int)random_below(2 * range) - range);
}

static exact rounded(exact value, int digits) { return digits == FLT_MANT_DIG ? (float)value : (double)value; }

static double error_in_ulps(double got, exact want, int digits)
{
    exact nearest = rounded(want, digits);
    if (isnan(want) || isinf(nearest) || want == 0)
        return (isnan(want) ? isnan(got) : got == nearest && !signbit(got) == !signbit(want)) ? 0 : INFINITY;
    int lowest = (digits == FLT_MANT_DIG ? FLT_MIN_EXP : DBL_MIN_EXP) - 1;
    return ldexpl(fabsl(got - want), digits - 1 - fmax(ilogbl(want), lowest));
}

static void check(size_t which, const char *type, int digits)
{
    static double xs[N], ys[N], results[N];
    for (size_t i = 0; i < N; i++) {
        xs[i] = rounded(input(i, 0, digits), digits);
        ys[i] = rounded(input(i, 1, digits), digits);
        if (functions[which].binary == exact_ldexp)
            ys[i] = (double)random_below(200 * digits) / (i % 2 ? 1 : 20) * (i % 4 < 2 ? 1 : -1);
        ys[i] = functions[which].binary == exact_ldexp ? trunc(ys[i]) : ys[i];
    }
    /* A device may have no `double`, so the values travel in the type that is checked. */
    int is_float = digits == FLT_MANT_DIG;
    static float narrow[2][N];
    for (size_t i = 0; i < N; i++)
        narrow[0][i] = xs[i], narrow[1][i] = ys[i];
    size_t size = is_float ? sizeof *narrow : sizeof xs;
    char source[512];
    snprintf(source, sizeof source,
             "kernel void k(global %s *xs, global %s *ys) {"
             "  size_t i = get_global_id(0); %s x = xs[i], y = ys[i]; xs[i] = %s; }",
             type, type, type, functions[which].call);
    cl_kernel kernel = build_kernel(source, NULL);
    cl_mem x = new_buffer(size, is_float ? (void *)narrow[0] : xs), y = new_buffer(size, is_float ? (void *)narrow[1] : ys);
    SET_ARG(kernel, 0, x);
    SET_ARG(kernel, 1, y);
    launch(kernel, N, 0);
    read_buffer(x, size, is_float ? (void *)narrow[0] : results);
    for (size_t i = 0; is_float && i < N; i++)
        results[i] = narrow[0][i];

    for (size_t i = 0; i < N; i++) {
        exact want = functions[which].unary ? functions[which].unary(xs[i]) : functions[which].binary(xs[i], ys[i]);
        double error = error_in_ulps(results[i], want, digits);
        CHECK(error <= functions[which].ulps, "%s %s at x = %a, y = %a is %a, not %La: %g ulps", type,
              functions[which].call, xs[i], ys[i], results[i], want, error);
    }
}

int main(void)
{
    open_device();
    for (size_t which = 0; which < COUNT(functions); which++) {
        watchdog();
        check(which, "float", FLT_MANT_DIG);
        if (INFO(cl_device_fp_config, clGetDeviceInfo, device, CL_DEVICE_DOUBLE_FP_CONFIG))
            check(which, "double", DBL_MANT_DIG);
    }
    return 0;
}
