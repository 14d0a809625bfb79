/* The same launch on the same data gives the same bits every time, whichever version of the kernel
 * runs. OpenCL leaves a conversion out of range to the implementation; Gantry's saturate. */
#include "support.h"

enum { N = 1024, LAUNCHES = 12 };

static const char *source =
    "kernel void k(global uint *out, global const float *pixels, int stride) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = convert_uchar(pixels[i * stride] * 255.0f);\n"
    "}\n";

static void check_limits(void)
{
    cl_float reals[] = {3e20f, -3e20f, NAN, -1.5f};
    cl_long got[4][6];
    const cl_long want[4][6] = {{CL_CHAR_MAX, CL_USHRT_MAX, CL_INT_MAX, CL_UINT_MAX, CL_LONG_MAX, -1},
                                {CL_CHAR_MIN, 0, CL_INT_MIN, 0, CL_LONG_MIN, 0},
                                {0},
                                {-1, 0, -1, 0, -1, 0}};
    cl_kernel kernel = build_kernel("kernel void k(global long *out, global float *in) {\n"
                                    "    float x = in[get_global_id(0)];\n"
                                    "    out += 6 * get_global_id(0);\n"
                                    "    out[0] = (char)x, out[1] = (ushort)x, out[2] = (int)x;\n"
                                    "    out[3] = (uint)x, out[4] = (long)x, out[5] = (ulong)x;\n"
                                    "}\n", NULL);
    cl_mem out = new_buffer(sizeof want, want), in = new_buffer(sizeof reals, reals);
    CL(clEnqueueFillBuffer(queue, out, "x", 1, 0, sizeof want, 0, NULL, NULL));
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, in);
    launch(kernel, COUNT(reals), 0);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < 4; i++)
        for (int type = 0; type < 6; type++)
            CHECK(got[i][type] == want[i][type], "conversion %d of %g gave %ld", type, reals[i], got[i][type]);
}

int main(void)
{
    watchdog();
    open_device();
    static cl_float pixels[N];
    static cl_uint first[N], got[N];
    for (int i = 0; i < N; i++)
        pixels[i] = i % 120 / 100.0f; /* some are a little too bright */
    cl_int stride = 1;
    cl_kernel kernel = build_kernel(source, NULL);
    cl_mem out = new_buffer(sizeof got, got), in = new_buffer(sizeof pixels, pixels);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, in);
    SET_ARG(kernel, 2, stride);
    for (int n = 1; n <= LAUNCHES; n++) {
        launch(kernel, N, 0);
        read_buffer(out, sizeof got, n == 1 ? first : got);
        for (int i = 0; n > 1 && i < N; i++)
            CHECK(got[i] == first[i], "launch %d gave %u for pixel %g, and the first gave %u", n,
                  got[i], pixels[i], first[i]);
    }
    for (int i = 0; i < N; i++) {
        cl_uint want = pixels[i] > 1 ? 255 : pixels[i] * 255.0f;
        CHECK(first[i] == want, "pixel %g became %u, not %u", pixels[i], first[i], want);
    }
    check_limits();
    return 0;
}
