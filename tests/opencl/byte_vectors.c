/* Arithmetic on vectors of bytes, for every pair of values. A GPU does four at once in a word. */
#include "support.h"

enum { PAIRS = 256 * 256, OPERATIONS = 11 };

static const char *source =
    "kernel void k(global uchar8 *out) {\n"
    "  uint first = 8 * get_global_id(0);\n"
    "  uint8 pair = (first + (uint8)(0, 1, 2, 3, 4, 5, 6, 7)) * 257;\n"
    "  uchar8 a = convert_uchar8(pair & 255), b = convert_uchar8(pair >> 8 & 255);\n"
    "  char8 c = as_char8(a), d = as_char8(b);\n"
    "  uchar8 results[] = {a + b, a - b, a << 3, b >> 5, min(a, b), max(a, b), add_sat(a, b), sub_sat(a, b),\n"
    "                      as_uchar8(min(c, d)), as_uchar8(max(c, d)), min(as_uchar8(max(c, d)), b << 3)};\n"
    "  for (int i = 0; i < 11; i++) out[i * get_global_size(0) + get_global_id(0)] = results[i];\n"
    "}\n";

int main(void)
{
    watchdog();
    open_device();
    static unsigned char got[OPERATIONS * PAIRS];
    size_t pairs = scaled(PAIRS, 4096);
    cl_kernel kernel = build_kernel(source, "");
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    launch(kernel, pairs / 8, 0);
    read_buffer(out, sizeof got, got);
    for (size_t i = 0; i < pairs; i++) {
        int a = i * 257 & 255, b = i * 257 >> 8 & 255, c = (signed char)a, d = (signed char)b;
        int higher = (c > d ? c : d) & 255, shifted = b << 3 & 255;
        int want[] = {a + b, a - b, a << 3, b >> 5, a < b ? a : b, a > b ? a : b, a + b > 255 ? 255 : a + b,
                      a < b ? 0 : a - b, c < d ? c : d, higher, higher < shifted ? higher : shifted};
        for (int operation = 0; operation < OPERATIONS; operation++)
            CHECK(got[operation * pairs + i] == (want[operation] & 255), "operation %d of %d and %d", operation, a, b);
    }
    return 0;
}
