/* OpenCL C 3.1: its macros, and its dot products and bit fields on seeded operands. */
#include "support.h"

enum { ITEMS = 256 };

static void versions(void)
{
    const char *source = "kernel void k(global int *out) { *out = __OPENCL_C_VERSION__ * 1000 + CL_VERSION_3_1; }";
    EQUAL(run_for_int(build_kernel(source, "-Werror -cl-std=CL3.1")), 310310);
    EQUAL(run_for_int(build_kernel(source, "-Werror -cl-std=CL3.0")), 300310);
}

/* Older programs have their own things of these names. */
static void names_stay_the_programs(void)
{
    const char *sources[] = {
        "uint bit_reverse(uint x) { return x + 6; } kernel void k(global int *out) { *out = bit_reverse(1u); }",
        "int bit_reverse(uint x) { return x + 6; } kernel void k(global int *out) { *out = bit_reverse(1); }",
        "inline short bit_reverse(short x) { return x + 6; } kernel void k(global int *out) { *out = bit_reverse(1); }",
        "int bitfield_insert(int a, int b, int at, int count) { return 7; }"
        "kernel void k(global int *out) { *out = bitfield_insert(1, 1, 0u, 1u); }",
        "constant int bit_reverse[] = {7}; kernel void k(global int *out) { *out = bit_reverse[*out]; }",
    };
    for (size_t i = 0; i < COUNT(sources); i++)
        CHECK(run_for_int(build_kernel(sources[i], NULL)) == 7, "a built-in function won in: %s", sources[i]);
}

static void run(const char *source, const char *options, void *in, size_t in_size, void *out, size_t out_size)
{
    cl_kernel kernel = build_kernel(source, options);
    cl_mem operands = new_buffer(in_size, in), results = new_buffer(out_size, out);
    SET_ARG(kernel, 0, operands);
    SET_ARG(kernel, 1, results);
    launch(kernel, ITEMS, 0);
    read_buffer(results, out_size, out);
}

static int64_t dot(uint32_t a, int a_has_signs, uint32_t b, int b_has_signs)
{
    int64_t sum = 0;
    for (int i = 0; i < 4; i++, a >>= 8, b >>= 8)
        sum += (a_has_signs ? (int8_t)a : (uint8_t)a) * (b_has_signs ? (int8_t)b : (uint8_t)b);
    return sum;
}

static void dot_products(void)
{
    static uint32_t in[ITEMS][3], got[ITEMS][4][5];
    const uint32_t edges[] = {0, 0x80808080, 0x7f7f7f7f, 0xffffffff, 0x7fffffff, 0x80000000};
    for (int i = 0; i < 3 * ITEMS; i++)
        in[i / 3][i % 3] = random_below(2) ? edges[random_below(COUNT(edges))] : random_below(1 << 16) << 16 | random_below(1 << 16);
    run("#define ALL(signs, type, left, right)                                          \\\n"
        "    *out++ = dot(as_##left(a), as_##right(b));                                  \\\n"
        "    *out++ = dot_4x8packed_##signs##_##type(b, a);                              \\\n"
        "    *out++ = dot_acc_sat(as_##left(a), as_##right(b), (type)c);                 \\\n"
        "    *out++ = dot_acc_sat_4x8packed_##signs##_##type(a, b, c);                   \\\n"
        "    *out++ = c + dot_4x8packed_##signs##_##type(a, c) + dot_4x8packed_##signs##_##type(c, b) + a;\n"
        "kernel void k(global const uint *in, global uint *out) {\n"
        "    size_t i = get_global_id(0);\n"
        "    uint a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];\n"
        "    out += 20 * i;\n"
        "    ALL(uu, uint, uchar4, uchar4) ALL(su, int, char4, uchar4)\n"
        "    ALL(us, int, uchar4, char4) ALL(ss, int, char4, char4)\n"
        "}\n", "-cl-std=CL3.1", in, sizeof in, got, sizeof got);
    for (int i = 0; i < ITEMS; i++)
        for (int signs = 0; signs < 4; signs++) {
            uint32_t a = in[i][0], b = in[i][1], c = in[i][2];
            int left = signs & 1, right = signs >> 1;
            int64_t sum = dot(a, left, b, right) + (signs ? (int64_t)(int32_t)c : c);
            int64_t least = signs ? INT32_MIN : 0, most = signs ? INT32_MAX : (int64_t)UINT32_MAX;
            uint32_t saturated = sum < least ? least : sum > most ? most : sum;
            uint32_t want[] = {dot(a, left, b, right), dot(b, left, a, right), saturated, saturated,
                               c + dot(a, left, c, right) + dot(c, left, b, right) + a};
            for (int form = 0; form < 5; form++)
                CHECK(got[i][signs][form] == want[form], "form %d with signs %d gave %#x for %#x, %#x, %#x",
                      form, signs, got[i][signs][form], a, b, c);
        }
}

static void bit_fields(const char *type, unsigned bits)
{
    static struct { uint64_t base, insert, offset, count; } in[ITEMS];
    static uint64_t got[ITEMS][4];
    random_bytes(in, sizeof in);
    for (int i = 0; i < ITEMS; i++) {
        in[i].count = i < 2 ? i * bits : random_below(bits + 1);
        in[i].offset = i % 4 ? random_below(bits - in[i].count + 1) : bits - in[i].count;
    }
    char options[64];
    snprintf(options, sizeof options, "-cl-std=CL3.1 -DT=%s -DT2=%s2", type, type);
    run("kernel void k(global const ulong4 *in, global ulong4 *out) {\n"
        "    ulong4 given = in[get_global_id(0)];\n"
        "    T base = given.x, insert = given.y;\n"
        "    out[get_global_id(0)] = (ulong4)((ulong)bitfield_insert(base, insert, given.z, given.w),\n"
        "                                     (ulong)bitfield_extract_unsigned((T2)(insert, base), given.z, given.w).y,\n"
        "                                     (ulong)bitfield_extract_signed(base, given.z, given.w), (ulong)bit_reverse(base));\n"
        "}\n", options, in, sizeof in, got, sizeof got);
    for (int i = 0; i < ITEMS; i++)
        for (unsigned bit = 0; bit < bits; bit++) {
            uint64_t base = in[i].base, offset = in[i].offset, count = in[i].count;
            uint64_t want[] = {
                bit >= offset && bit < offset + count ? in[i].insert >> (bit - offset) : base >> bit,
                bit < count ? base >> (offset + bit) : 0,
                count == 0 ? 0 : base >> (offset + (bit < count ? bit : count - 1)),
                base >> (bits - 1 - bit),
            };
            for (int function = 0; function < 4; function++)
                CHECK(!((got[i][function] >> bit ^ want[function]) & 1), "function %d of %s is wrong for %#lx, offset %lu, count %lu",
                      function, type, base, offset, count);
        }
}

int main(void)
{
    watchdog();
    open_device();
    versions();
    names_stay_the_programs();
    dot_products();
    bit_fields("char", 8);
    bit_fields("ushort", 16);
    bit_fields("int", 32);
    bit_fields("ulong", 64);
    return 0;
}
