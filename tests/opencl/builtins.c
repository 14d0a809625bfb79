/* A sample from each family of built-in functions, on inputs that the compiler cannot fold. */
#include "support.h"

enum { N = 1024 };

static const struct {
    const char *name;
    double (*reference)(double);
    double ulps, low, high;
} functions[] = {
    {"sin", sin, 4, -1e4, 1e4}, {"cos", cos, 4, -1e4, 1e4},   {"tan", tan, 5, -100, 100},
    {"exp", exp, 3, -80, 80},   {"log", log, 3, 1e-3, 1e6},   {"sqrt", sqrt, 3, 0, 1e6},
    {"cbrt", cbrt, 2, -1e6, 1e6}, {"tanh", tanh, 5, -9, 9},   {"asin", asin, 4, -1, 1},
    {"erf", erf, 16, -4, 4},    {"floor", floor, 0, -99, 99}, {"rint", rint, 0, -99, 99},
};

static void math(void)
{
    char source[2048] = "kernel void k(global float *x) { size_t i = get_global_id(0);\n";
    static float inputs[COUNT(functions)][N], results[COUNT(functions)][N];
    for (size_t f = 0; f < COUNT(functions); f++) {
        sprintf(strchr(source, 0), "x[i + %zu] = %s(x[i + %zu]);\n", f * N, functions[f].name, f * N);
        for (int i = 0; i < N; i++)
            inputs[f][i] = functions[f].low + (functions[f].high - functions[f].low) * random_below(1 << 24) / (1 << 24);
    }
    cl_kernel kernel = build_kernel(strcat(source, "}"), NULL);
    cl_mem buffer = new_buffer(sizeof inputs, inputs);
    SET_ARG(kernel, 0, buffer);
    launch(kernel, N, 0);
    read_buffer(buffer, sizeof results, results);
    for (size_t f = 0; f < COUNT(functions); f++)
        for (int i = 0; i < N; i++) {
            double want = functions[f].reference(inputs[f][i]);
            double ulp = want ? ldexp(1, ilogb(want) - 23) : 0;
            CHECK(fabs(results[f][i] - want) <= functions[f].ulps * ulp, "%s(%a) is %a, not %a",
                  functions[f].name, inputs[f][i], results[f][i], want);
        }
}

/* one is 1, but only at run time. */
static const struct {
    const char *expression;
    cl_int want;
} expressions[] = {
    {"add_sat(INT_MAX, one)", CL_INT_MAX},
    {"mul_hi(one << 30, 64)", 16},
    {"clz(one) + popcount(one * 255)", 39},
    {"rotate(one, 33)", 2},
    {"mad24(one, 5, 6) + abs_diff(one, -4)", 16},
    {"upsample((short)one, (ushort)2)", 65538},
    {"convert_uchar_sat(one * 300) + convert_int_rtn(one * -0.5f)", 254},
    {"convert_int_sat(one * NAN)", 0},
    {"as_int(one * 1.0f)", 0x3f800000},
    {"dot((float4)(one), (float4)(1, 2, 3, 4)) + cross((float3)(one, 0, 0), (float3)(0, 5, 0)).z", 15},
    {"clamp(one * 9, 2, 5) + mix(0.0f, 8.0f, one * 0.25f) + step(0.5f, (float)one)", 8},
    {"select((int2)(3), (int2)(4), (int2)(-one, one)).x + any((int2)(one, -one))", 5},
    {"isnan(one * NAN) + isless((float2)(one), (float2)(2)).y * 10", -9},
    {"shuffle((int4)(5, 6, 7, 8), (uint2)(one + 6, one)).x", 8},
    {"(vstore_half(one * 1.5f, 0, (global half *)scratch), vload_half(0, (global half *)scratch) * 2)", 3},
    {"(*scratch = 5, atomic_add(scratch, one), atomic_cmpxchg(scratch, 6, 9), atomic_max(scratch, 2))", 9},
};

static void exact_results(void)
{
    char source[4096] = "kernel void k(global int *out, int one) { global int *scratch = out;\n";
    for (size_t i = 0; i < COUNT(expressions); i++)
        sprintf(strchr(source, 0), "out[%zu] = %s;\n", i + 1, expressions[i].expression);
    cl_kernel kernel = build_kernel(strcat(source, "}"), "-w");
    cl_int one = 1, results[1 + COUNT(expressions)] = {0};
    cl_mem buffer = new_buffer(sizeof results, results);
    SET_ARG(kernel, 0, buffer);
    SET_ARG(kernel, 1, one);
    launch(kernel, 1, 1);
    read_buffer(buffer, sizeof results, results);
    for (size_t i = 0; i < COUNT(expressions); i++)
        CHECK(results[i + 1] == expressions[i].want, "%s is %d, not %d", expressions[i].expression,
              results[i + 1], expressions[i].want);
}

static void group_copies(void)
{
    cl_kernel kernel = build_kernel(
        "kernel void k(global int *data, local int *in, local int *out) {\n"
        "    size_t n = get_local_size(0), i = get_local_id(0);\n"
        "    global int *mine = data + get_group_id(0) * n;\n"
        "    event_t copied = async_work_group_copy(in, mine, n, 0);\n"
        "    wait_group_events(1, &copied);\n"
        "    out[n - 1 - i] = in[i];\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    copied = async_work_group_copy(mine, out, n, 0);\n"
        "    wait_group_events(1, &copied);\n"
        "}\n", NULL);
    enum { GROUP = 32 };
    cl_int data[N];
    for (int i = 0; i < N; i++)
        data[i] = i;
    cl_mem buffer = new_buffer(sizeof data, data);
    SET_ARG(kernel, 0, buffer);
    CL(clSetKernelArg(kernel, 1, GROUP * sizeof *data, NULL));
    CL(clSetKernelArg(kernel, 2, GROUP * sizeof *data, NULL));
    launch(kernel, N, GROUP);
    read_buffer(buffer, sizeof data, data);
    for (int i = 0; i < N; i++)
        EQUAL(data[i], i ^ (GROUP - 1));
}

int main(void)
{
    watchdog();
    open_device();
    math();
    exact_results();
    group_copies();
    return 0;
}
