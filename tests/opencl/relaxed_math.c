/* Kernels that are built with relaxed math still use infinities and NaNs: softmax masks with
 * -INFINITY, and a search for a minimum starts at INFINITY. Those keep their meaning. */
#include "support.h"

enum { ITEMS = 64 };

/* x is 1 in odd work-items and 0 in even ones. */
static const struct {
    const char *body;
    float for_zero, for_one;
} cases[] = {
    {"return exp((x > 0 ? -INFINITY : 0) + 1.0f);", M_E, 0},
    {"float best = INFINITY; for (int i = 0; i < x; i++) best = fmin(best, 3); return best;", INFINITY, 3},
    {"float best = -INFINITY; if (x > 0) best = 5; return best == -INFINITY ? 7 : best;", 7, 5},
    {"return isinf(1 / x) + 2 * isnan(x > 0 ? NAN : x);", 1, 2},
    {"float y = x > 0 ? NAN : 4; return y != y ? 9 : y;", 4, 9},
    {"return 1 / sqrt(x > 0 ? INFINITY : 4);", 0.5f, 0},
    {"return 3 / sqrt(x);", INFINITY, 3},
    {"return sqrt(x > 0 ? INFINITY : 0);", 0, INFINITY},
    {"return 2 / (x > 0 ? INFINITY : 4);", 0.5f, 0},
    {"return log(x) + 1;", -INFINITY, 1},
    {"return pass(x > 0 ? -INFINITY : 1) < -FLT_MAX;", 0, 1},
    {"return exp(select((float4)0, (float4)-INFINITY, (int4)-(x > 0))).z;", 1, 0},
};

static void expect_values(size_t index, const char *options)
{
    char *source;
    CHECK(asprintf(&source, "__attribute__((noinline)) float pass(float x) { return x; }\n"
                            "float f(float x) { %s }\n"
                            "kernel void k(global float *v) { v[get_global_id(0)] = f(v[get_global_id(0)]); }\n",
                   cases[index].body) > 0, "out of memory");
    cl_kernel kernel = build_kernel(source, options);
    float v[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        v[i] = i % 2;
    cl_mem buffer = new_buffer(sizeof v, v);
    SET_ARG(kernel, 0, buffer);
    launch(kernel, ITEMS, 0);
    read_buffer(buffer, sizeof v, v);
    for (int i = 0; i < ITEMS; i++) {
        float want = i % 2 ? cases[index].for_one : cases[index].for_zero;
        CHECK(v[i] == want || fabsf(v[i] - want) < 1e-5f, "%s gave %g, not %g, with %s",
              cases[index].body, v[i], want, options);
    }
}

int main(void)
{
    watchdog();
    open_device();
    for (size_t i = 0; i < COUNT(cases); i++) {
        expect_values(i, "-Werror -cl-fast-relaxed-math");
        expect_values(i, "-Werror -cl-finite-math-only");
    }
    return 0;
}
