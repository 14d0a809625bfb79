/* `long long` has 128 bits in OpenCL C, and so has any expression with a `ULL` constant. Each
 * operation on them gives what the host's `__int128` does. */
#include "support.h"

typedef unsigned __int128 wide;
typedef __int128 signed_wide;

enum { ITEMS = 256 };

static wide bits_of_float(float x) { return *(uint32_t *)memcpy(&(uint32_t){0}, &x, 4); }
static wide bits_of_double(double x) { return *(uint64_t *)memcpy(&(uint64_t){0}, &x, 8); }
static int ones(wide x) { return __builtin_popcountl(x) + __builtin_popcountl(x >> 64); }

/* The same text is compiled for both sides; s and t are a and b with a sign. */
#define INTEGER_OPERATIONS(X)                                                                  \
    X(a + b) X(a - b) X(a * b) X(a / b) X(a % b) X(s / t) X(s % t) X((a & b) ^ (a | ~b))       \
    X(a << (b & 127)) X(a >> (b & 127)) X(s >> (b & 127)) X(a << 64 | a >> 64) X(s < t ? s : t) \
    X((a < b) + 2 * (s < t) + 4 * (a == b) + 8 * (s >= t) + 16 * (a > b)) X((int)a) X(ones(a)) \
    X((unsigned long)a / 10ULL) X((long)s % 1000003LL) X((unsigned long)((unsigned long)a * 0x9E3779B97F4A7C15ULL)) \
    X(bits_of_float(a)) X(bits_of_float(s)) X((wide)(float)(a >> 1)) X((signed_wide)((float)s / 4))
#define DOUBLE_OPERATIONS(X) \
    X(bits_of_double(a)) X(bits_of_double(s)) X((wide)(double)(a >> 1)) X((signed_wide)((double)s / 4))

#define AS_TEXT(expression) #expression,
#define AS_VALUE(expression) expression,
#define AS_STORE(expression) "*out++ = " #expression ";\n"

static const char *const names[] = {INTEGER_OPERATIONS(AS_TEXT) DOUBLE_OPERATIONS(AS_TEXT)};
enum { OPERATIONS = COUNT(names), WITH_DOUBLES = COUNT(((const char *[]){DOUBLE_OPERATIONS(AS_TEXT)})) };

static const char *source =
    "typedef unsigned long long wide;\n"
    "typedef long long signed_wide;\n"
    "#define bits_of_float(x) as_uint((float)(x))\n"
    "#define bits_of_double(x) as_ulong((double)(x))\n"
    "#define ones __builtin_popcountll\n"
    "kernel void k(global const wide *in, global wide *out, int operations) {\n"
    "    wide a = in[2 * get_global_id(0)], b = in[2 * get_global_id(0) + 1];\n"
    "    signed_wide s = a, t = b;\n"
    "    out += operations * get_global_id(0);\n" INTEGER_OPERATIONS(AS_STORE)
    "#ifdef cl_khr_fp64\n" DOUBLE_OPERATIONS(AS_STORE) "#endif\n"
    "}\n";

/* Of any length and either sign, with the runs of equal bits that test carries and rounding. */
static wide random_operand(void)
{
    wide value = 0;
    for (int digit = 0; digit < 8; digit++)
        value = value << 16 | (size_t[]){0, 0xffff, 0x8000, random_below(65536), random_below(65536)}[random_below(5)];
    value = value >> (random_below(2) ? random_below(128) : 0) ?: 2;
    return random_below(4) || value == 1 ? value : -value;
}

static void check_operations(const char *options)
{
    static wide in[ITEMS][2], got[ITEMS][OPERATIONS];
    for (int i = 0; i < 2 * ITEMS; i++)
        in[i / 2][i % 2] = random_operand();
    cl_kernel kernel = build_kernel(source, options);
    cl_mem operands = new_buffer(sizeof in, in), results = new_buffer(sizeof got, got);
    cl_int operations = OPERATIONS;
    SET_ARG(kernel, 0, operands);
    SET_ARG(kernel, 1, results);
    SET_ARG(kernel, 2, operations);
    launch(kernel, ITEMS, 0);
    read_buffer(results, sizeof got, got);
    int checked = OPERATIONS - (has_extension("cl_khr_fp64") ? 0 : WITH_DOUBLES);
    for (int i = 0; i < ITEMS; i++) {
        wide a = in[i][0], b = in[i][1];
        signed_wide s = a, t = b;
        wide want[] = {INTEGER_OPERATIONS(AS_VALUE) DOUBLE_OPERATIONS(AS_VALUE)};
        for (int j = 0; j < checked; j++)
            CHECK(got[i][j] == want[j], "%s is wrong for a = %016lx%016lx, b = %016lx%016lx", names[j],
                  (uint64_t)(a >> 64), (uint64_t)a, (uint64_t)(b >> 64), (uint64_t)b);
    }
}

int main(void)
{
    watchdog();
    open_device();
    check_operations("");
    check_operations("-cl-opt-disable");
    EQUAL(run_for_int(build_kernel("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
                                   "constant long long table[] = {-21, 1LL << 100};\n"
                                   "kernel void k(global int *out) {\n"
                                   "    half third = table[*out] / 3;\n"
                                   "    *out = (long long)third + (table[*out + 1] >> 98);\n"
                                   "}\n", NULL)), -3);
    EQUAL(run_for_int(build_kernel("kernel void k(global int *out) {\n"
                                   "    float huge = *out + 0x1.8p127f;\n"
                                   "    *out = ((long long)huge == ~0ULL >> 1) + ((long long)-huge == 1ULL << 127) +\n"
                                   "           ((unsigned long long)(4 * huge) == ~0ULL) + !(unsigned long long)-huge +\n"
                                   "           !(long long)(huge * NAN);\n"
                                   "}\n", NULL)), 5);
    return 0;
}
