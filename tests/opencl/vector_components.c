/* Work-items that write different components of one vector do not undo one another's writes. */
#include "support.h"

enum { VECTORS = 4096, GROUP = 64, ROUNDS = 3 };

/* Each of four neighbouring work-items adds its number to its own quarter of a vector. */
static const char *source =
    "#define ADD(v) switch (part) { QUARTERS(v) }\n"
    "#define CASE(n, place) case n: place += (ELEMENT)(n + 1); break;\n"
    "#if FORM == 0\n"
    "#define QUARTERS(v) CASE(0, v.x) CASE(1, v.y) CASE(2, v.z) CASE(3, v.w)\n"
    "#elif FORM == 1\n"
    "#define QUARTERS(v) CASE(0, v.s10) CASE(1, v.lo.hi) CASE(2, v.s45) CASE(3, v.s76)\n"
    "#else\n"
    "#define QUARTERS(v) default: v[part] += part + 1;\n"
    "#endif\n"
    "kernel void k(global QUALIFIER VECTOR *out, int rounds) {\n"
    "  int i = get_global_id(0), l = get_local_id(0), part = i % 4;\n"
    "  local VECTOR tile[16];\n"
    "  if (part == 0) tile[l / 4] = 0;\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  for (int round = 0; round < rounds; round++) { ADD(out[2 * (i / 4)]) ADD(tile[l / 4]) }\n"
    "  barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  if (part == 0) out[2 * (i / 4) + 1] = tile[l / 4];\n"
    "}\n";

static void check(const char *element, size_t bytes, int form, const char *qualifier)
{
    size_t width = form == 1 ? 8 : 4, vectors = scaled(VECTORS, GROUP), size = 2 * vectors * width * bytes;
    char options[128];
    snprintf(options, sizeof options, "-DELEMENT=%s -DVECTOR=%s%zu -DFORM=%d -DQUALIFIER=%s", element, element,
             width, form, qualifier);
    cl_kernel kernel = build_kernel(source, options);
    unsigned char *got = calloc(size, 1);
    cl_mem out = new_buffer(size, got);
    int rounds = ROUNDS;
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, rounds);
    launch(kernel, 4 * vectors, GROUP);
    read_buffer(out, size, got);
    for (size_t i = 0; i < size / bytes; i++) {
        size_t want = ROUNDS * (i % width / (width / 4) + 1);
        CHECK(got[i * bytes] == want, "%s: component %zu is %d, not %zu", options, i, got[i * bytes], want);
    }
    free(got);
}

int main(void)
{
    watchdog();
    open_device();
    for (int form = 0; form < 3; form++) {
        check("uchar", 1, form, "");
        check("int", 4, form, "");
        check("long", 8, form, "volatile");
    }
    return 0;
}
