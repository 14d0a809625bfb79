/* Compilers of safe languages end a failed bounds check with a trap or an unreachable instruction.
 * The work-item stops there: what came before has happened, what the check guards does not, and the
 * other work-items and the process go on. */
#include "support.h"

enum { ITEMS = 128, LENGTH = 40, BEFORE = 1, AFTER = 2 };

/* Each defines check(i, length), which stops unless i < length. */
static const char *const checks[] = {
    "#define check(i, length) if (i >= length) __builtin_unreachable()",
    "#define check(i, length) if (i >= length) __builtin_trap()",
    "#define check(i, length) if (i >= length) __builtin_debugtrap()",
    "#define check(i, length) if (i >= length) { printf(\"%d is out of bounds\\n\", i); __builtin_unreachable(); }",
    "#define check(i, length) switch (i / length) { case 0: break; default: __builtin_unreachable(); }",
    "#define check(i, length) for (int j = 0; j <= i; j++) (j < length || (__builtin_trap(), 0))",
    "#define check(i, length) goto in; in:; int state = 0; if (i >= length) state = 9; \\\n"
    "    switch (state) { case 0: case 1: break; default: __builtin_unreachable(); }",
    "__attribute__((noreturn, noinline)) void panic(void) {}\n"
    "void check(int i, int length) { if (i >= length) panic(); }",
    "__attribute__((noinline)) int checked(int i, int length) { if (i < length) return i; __builtin_unreachable(); }\n"
    "__attribute__((noinline)) void check(int i, int length) { checked(0, length); checked(i, length); }",
};

static void expect_stop(const char *check, const char *options)
{
    char *source;
    CHECK(asprintf(&source, "%s\nkernel void k(global int *out, int length) {\n"
                            "    int i = get_global_id(0);\n"
                            "    out[i] = %d;\n"
                            "    check(i, length);\n"
                            "    out[i] = %d;\n"
                            "}\n", check, BEFORE, AFTER) > 0, "out of memory");
    cl_kernel kernel = build_kernel(source, options);
    cl_int got[ITEMS] = {0}, length = LENGTH;
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, length);
    launch(kernel, ITEMS, 16);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < ITEMS; i++)
        CHECK(got[i] == (i < LENGTH ? AFTER : BEFORE), "element %d is %d with %s:\n%s", i, got[i], options, source);
}

/* A helper that may stop is inlined early, and its `restrict` must not hide another work-item's store. */
static void barriers_in_a_helper_that_may_stop(void)
{
    cl_kernel kernel = build_kernel(
        "int pass_on(local int *restrict cell, int length) {\n"
        "    if (length < 0) __builtin_trap();\n"
        "    int before = *cell;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    if (get_local_id(0) == 5) *cell = 7;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    return before + *cell;\n"
        "}\n"
        "kernel void k(global int *out) {\n"
        "    local int cell;\n"
        "    cell = 1;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[get_global_id(0)] = pass_on(&cell, out[get_global_id(0)]);\n"
        "}\n", NULL);
    cl_int got[ITEMS] = {0};
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    launch(kernel, ITEMS, 16);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < ITEMS; i++)
        EQUAL(got[i], 8);
}

/* Work-item i stops in round i / 8, if that comes. The rest go on counting one another. */
static void barriers_after_stops(void)
{
    enum { ROUNDS = 11 };
    cl_kernel kernel = build_kernel("kernel void k(global int *out, int rounds) {\n"
                                    "    local int count;\n"
                                    "    int i = get_local_id(0);\n"
                                    "    count = 0;\n"
                                    "    for (int round = 0; round < rounds; round++) {\n"
                                    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
                                    "        if (round == i / 8) __builtin_trap();\n"
                                    "        atomic_inc(&count);\n"
                                    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
                                    "        out[i] = count;\n"
                                    "    }\n"
                                    "}\n", NULL);
    cl_int got[ITEMS] = {0}, rounds = ROUNDS;
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, rounds);
    launch(kernel, ITEMS, ITEMS);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < ITEMS; i++) {
        int want = 0;
        for (int round = 0; round < ROUNDS && round < i / 8; round++)
            want += ITEMS - 8 * (round + 1);
        EQUAL(got[i], want);
    }
}

/* A division by zero gives some value, and is no stop. */
static void division_by_zero_goes_on(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *out) {\n"
                                    "    int divisor = out[1];\n"
                                    "    if (divisor < 1) { out[0] = 7; divisor = 0; }\n"
                                    "    out[1] = 100 / divisor + 100 % divisor;\n"
                                    "    out[2] = 8;\n"
                                    "}\n", NULL);
    cl_int got[3] = {0};
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    launch(kernel, 1, 1);
    read_buffer(out, sizeof got, got);
    EQUAL(got[0], 7);
    EQUAL(got[2], 8);
}

int main(void)
{
    watchdog();
    CHECK(freopen("/dev/null", "w", stdout), "cannot redirect the output");
    open_device();
    for (size_t i = 0; i < COUNT(checks); i++) {
        expect_stop(checks[i], "-w");
        expect_stop(checks[i], "-w -cl-opt-disable");
    }
    barriers_in_a_helper_that_may_stop();
    barriers_after_stops();
    division_by_zero_goes_on();
    return 0;
}
