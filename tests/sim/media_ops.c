/* The functions that the hsa plugin adds for cl_amd_media_ops agree with their definitions. */
#include "../opencl/support.h"

enum { ITEMS = 64, RESULTS = 8 };

static const char *source =
    "kernel void k(global uint *out, global const uint4 *in) {"
    "    uint4 all = in[get_global_id(0)];"
    "    uint a = all.x, b = all.y, c = all.z;"
    "    out += 8 * get_global_id(0);"
    "    out[0] = amd_bitalign(a, b, c);"
    "    out[1] = amd_bytealign((uint3)a, (uint3)b, (uint3)c).z;"
    "    out[2] = amd_lerp(a, b, c);"
    "    out[3] = amd_sad((uint16)a, (uint16)b, (uint16)c).sf;"
    "    out[4] = amd_sadhi(a, b, c);"
    "    out[5] = amd_sad4((uint4)(a, b, 0, a), (uint4)(b, a, 0, b), c);"
    "    out[6] = amd_pack((float4)(amd_unpack0(a), amd_unpack1(a), amd_unpack2(a), amd_unpack3(a)));"
    "    out[7] = amd_pack((float4)(-5, 300, 1.75f, 2.25f));"
    "}";

int main(void)
{
    watchdog();
    open_device();
    cl_uint in[ITEMS][4], got[ITEMS][RESULTS] = {0};
    random_bytes(in, sizeof in);
    in[0][2] = 0;
    /* No macro of the program's may reach the plugin's source. */
    cl_kernel kernel = build_kernel(source, "-Werror -Dn=+ -Dwidth=+ -Dsums=+");
    cl_mem out = new_buffer(sizeof got, got), input = new_buffer(sizeof in, in);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, input);
    launch(kernel, ITEMS, 0);
    read_buffer(out, sizeof got, got);

    for (int i = 0; i < ITEMS; i++) {
        cl_uint a = in[i][0], b = in[i][1], c = in[i][2], mean = 0, distance = 0;
        for (int shift = 0; shift < 32; shift += 8) {
            int left = a >> shift & 255, right = b >> shift & 255;
            mean |= (cl_uint)(left + right + (c >> shift & 1)) / 2 << shift;
            distance += abs(left - right);
        }
        uint64_t both = (uint64_t)a << 32 | b;
        cl_uint want[RESULTS] = {both >> c % 32,       both >> c % 4 * 8, mean, c + distance,
                                 c + (distance << 16), c + 3 * distance,  a,    0x0202ff00};
        for (int which = 0; which < RESULTS; which++)
            CHECK(got[i][which] == want[which], "result %d of item %d is %#x, not %#x", which, i,
                  got[i][which], want[which]);
    }
    return 0;
}
