/* Source that other compilers accept, though the specification does not promise it, gives the value
 * that its author expects. */
#include "support.h"

#define KERNEL(body) "kernel void k(global int *out) { " body " }\n"
#define PTX_LANE "int lane(void) { int id; __asm__(\"mov.u32 %0, %%laneid;\" : \"=r\"(id)); return id; }\n"
#define VENDORS "int vendors(int x);\n"

/* Each stores 15 where it finds 0. */
static const char *const inline_functions[] = {
    "inline __attribute__((noinline)) int triple(int x) { return 3 * x; }\n" KERNEL("*out = triple(*out + 5);"),
    "kernel inline void k(global int *out) { *out = 15; }",
    "inline __attribute__((noinline)) kernel void other(global int *out) { *out += 15; }\n" KERNEL("other(out);"),
    "extern inline __attribute__((gnu_inline, noinline)) int five(void) { return 5; }\n" KERNEL("*out = 3 * five();"),
    "inline int five(void);\n" KERNEL("*out = 3 * five();") "inline __attribute__((noinline)) int five(void) { return 5; }",
    "inline __attribute__((overloadable, noinline)) int f(int x) { return 5; }\n"
    "inline __attribute__((overloadable, noinline)) int f(float x) { return 10; }\n" KERNEL("*out = f(1) + f(1.0f);"),
    "inline __attribute__((optnone)) int f(int i) { const int t[] = {15, 1}; return t[i]; }\n" KERNEL("*out = f(*out);"),
};

static const char *const wide_atomics[] = {
    KERNEL("local long wide; wide = 0; atomic_add(&wide, 5L << 40); atomic_max(&wide, -1L);"
           "atomic_cmpxchg((local ulong *)&wide, 5UL << 40, 14UL << 40); *out = wide >> 40; atomic_inc(out);"),
    KERNEL("local long wide; wide = (15L << 32) - 1; atomic_add(&wide, 1); *out = wide >> 32;"),
    KERNEL("local ulong wide; wide = -1; int asm = 15; atomic_xchg(&wide, 0); *out = asm + (wide >> 32);"),
    "long atomic_add(volatile local long *p, long x) { return *p = 3 * x; }\n"
    KERNEL("local long wide; *out = atomic_add(&wide, 5L);"),
    "void atomic_add(volatile local float *p, float x) { *p = 3 * x; }\n"
    KERNEL("local float sum; atomic_add(&sum, 5.0f); *out = sum;"),
};

static const char *const dead_code[] = {
    PTX_LANE KERNEL("bool is_nvidia = 0; *out = is_nvidia ? lane() : 15;"),
    VENDORS KERNEL("int has_it = 0; *out = has_it ? vendors(7) : 15;"),
    VENDORS "constant bool has[] = {true, false};\n" KERNEL("*out = has[1] ? vendors(7) : 15;"),
    VENDORS "bool is(int vendor) { return vendor == 2; }\n" KERNEL("*out = is(1) ? vendors(7) : is(2) * 15;"),
    VENDORS "typedef struct { int vendor, base; } Setup;\n"
            "__attribute__((noinline)) int f(Setup *s) { switch (s->vendor) { case 1: return vendors(1); } return s->base; }\n"
    KERNEL("Setup a = {0, 5}, b = {2, 10}; *out = f(&a) + f(&b);"),
    VENDORS KERNEL("int rounds = 0; *out = 15; for (int i = 0; i < rounds; i++) *out += vendors(i);"),
    VENDORS KERNEL("*out = get_max_sub_group_size() == 128 ? vendors(7) : 15;"),
    VENDORS "constant int ids[] = {3, 5, 8};\n"
    KERNEL("int found = 0; for (int i = 0; i < 3; i++) found |= ids[i] == 4; *out = found ? vendors(7) : 15;"),
    "extern constant int table[4];\n" KERNEL("int has_it = 0; *out = has_it ? table[*out] : 15;"),
    "int deep(int n) { return n ? deep(n - 1) + deep(n / 2) : 1; }\n" KERNEL("bool on = 0; *out = on ? deep(*out) : 15;"),
    KERNEL("float x = 15; bool on = 0; if (on) asm volatile(\"neg.f32 %0, %0;\" : \"+f\"(x)); *out = x;"),
    KERNEL("int x = 15, on = 0; if (on) __asm(\"v_add_co_u32 %0, vcc, 1, %1\" : \"=v\"(x) : \"s\"(x) : \"vcc\"); *out = x;"),
    "int swizzle(int, int) __asm(\"llvm.amdgcn.ds.bpermute\");\n"
    "int lane(void) __asm(\"llvm.nvvm.read.ptx.sreg.laneid\");\n" KERNEL("int on = 0; *out = on ? swizzle(lane(), 1) : 15;"),
};

static const char *const from_c[] = {
    KERNEL("int asm = 5, typeof = 3; *out = asm * typeof;"),
    "int gcd(int a, int b) { return b ? gcd(b, a % b) : a; }\n" KERNEL("*out = gcd(*out + 45, *out + 105);"),
    "int sum(int n) { return n ? n + sum(n - 1) : 0; }\n" KERNEL("*out = sum(*out + 5);"),
    KERNEL("typeof(*out + 1) x = 15; *out = x;"),
    "uint get_sub_group_id(void) { return 10; }\n"
    "float sub_group_reduce_add(float x, local float *scratch) { return x; }\n"
    KERNEL("*out = get_sub_group_id() + sub_group_reduce_add(5, 0);"),
    KERNEL("*out = __builtin_lroundf(__builtin_powif(*out + 2, *out + 3) + __builtin_fmodf(*out + 0x1p100f, 9));"),
    KERNEL("float x = *out; *out = __builtin_llrintf(__builtin_coshf(x) + __builtin_atan2f(1, x) * 9 + __builtin_tanhf(x));"),
    KERNEL("float x = *out; *out = __builtin_lrintf(__builtin_expf(x) + __builtin_powf(x + 2, 4) - __builtin_log2f(x + 4));"),
    KERNEL("float whole, s, c; int e; __builtin_sincosf(*out, &s, &c); float part = __builtin_modff(*out + 8.5f, &whole);"
           "*out = __builtin_lrintf(whole + 2 * part + s + c + 2 * __builtin_frexpf(whole, &e)); *out += e;"),
    KERNEL("_Complex float z = __builtin_complex(*out + 1.0f, 4.0f); *out = __builtin_lrintf(-__real__(z * z * z / z));"),
};

static void all_store_15(const char *const *sources, size_t count)
{
    const char *options[] = {"-w", "-w -cl-opt-disable"};
    for (size_t i = 0; i < count * COUNT(options); i++) {
        cl_int got = run_for_int(build_kernel(sources[i % count], options[i / count]));
        CHECK(got == 15, "with %s this stored %d:\n%s", options[i / count], got, sources[i % count]);
    }
}

static void live_code_is_refused(void)
{
    const char *source = VENDORS "int wrapper(void) { return vendors(7); }\n" KERNEL("*out = *out ? wrapper() : 15;");
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG),
             "undefined function 'vendors', called from 'wrapper'");
}

static cl_int link_and_run(const char *const *sources, size_t count)
{
    cl_program units[count];
    for (size_t i = 0; i < count; i++) {
        units[i] = NEW(clCreateProgramWithSource(context, 1, (const char **)&sources[i], NULL, &err));
        CL(clCompileProgram(units[i], 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    }
    cl_program linked = NEW(clLinkProgram(context, 0, NULL, NULL, count, units, NULL, NULL, &err));
    return run_for_int(NEW(clCreateKernel(linked, "k", &err)));
}

/* A unit calls its own inline function. One that has none gets the external one, or else another unit's. */
static void inline_across_units(void)
{
    const char *units[] = {
        "int f(void), first(void), second(void);\n" KERNEL("*out = 100 * f() + 10 * first() + second();"),
        "inline int f(void) { return 1; } int first(void) { return f(); } kernel inline void shared(void) {}",
        "inline int f(void) { return 2; } int second(void) { return f(); } kernel inline void shared(void) {}",
        "int f(void) { return 3; }",
    };
    EQUAL(link_and_run(units, 3), 112);
    EQUAL(link_and_run(units, 4), 312);
}

int main(void)
{
    watchdog();
    alarm(4 * TIME_LIMIT);
    open_device();
    all_store_15(inline_functions, COUNT(inline_functions));
    all_store_15(dead_code, COUNT(dead_code));
    all_store_15(from_c, COUNT(from_c));
    if (has_extension("cl_khr_fp64"))
        EQUAL(run_for_int(build_kernel(KERNEL("long double x = *out + 2; *out = x * 3.75L * x;"), NULL)), 15);
    if (has_extension("cl_khr_int64_extended_atomics"))
        all_store_15(wide_atomics, COUNT(wide_atomics));
    live_code_is_refused();
    inline_across_units();
    return 0;
}
