/* The program's rounding mode, its flushing of denormals and its traps change no result, and the
 * runtime leaves them and the exception flags as they were. The mode is set before the first call,
 * so the runtime's threads start from it. */
#include "support.h"
#include <fenv.h>

#ifdef __x86_64__
#include <xmmintrin.h>
enum { FLUSH_DENORMALS = 0x8040 };
#define get_mode _mm_getcsr
#define set_mode _mm_setcsr
#else
#include <fpu_control.h>
enum { FLUSH_DENORMALS = 1 << 24 };
static unsigned get_mode(void) { fpu_control_t mode; _FPU_GETCW(mode); return mode; }
static void set_mode(fpu_control_t mode) { _FPU_SETCW(mode); }
#endif

enum { RESULTS = 4 };

static const char *source =
    "kernel void k(global uint4 *out, float one, float tiny) {\n"
    "    ushort as_half;\n"
    "    vstore_half(one * 1e10f, 0, (private half *)&as_half);\n"
    "    out[get_global_id(0)] = (uint4)(as_uint(one + 0x1.8p-24f), as_uint(tiny + tiny),\n"
    "                                    as_uint(one / (one - 1)), as_half);\n"
    "}\n";
/* Rounded up to nearest, a denormal, and infinity twice. */
static const cl_uint expected[RESULTS] = {0x3f800001, 2, 0x7f800000, 0x7c00};

/* Short launches run on the calling thread, and long ones on the runtime's. */
static void kernels(void)
{
    const cl_uint one = 0x3f800000, tiny = 1;
    const size_t sizes[] = {1, 1, 1, 1, scaled(1 << 18, 64)};
    cl_kernel kernel = build_kernel(source, NULL);
    for (size_t s = 0; s < COUNT(sizes); s++) {
        size_t count = sizes[s] * RESULTS;
        cl_uint *seen = calloc(count, sizeof *seen);
        cl_mem out = new_buffer(count * sizeof *seen, seen);
        SET_ARG(kernel, 0, out);
        SET_ARG(kernel, 1, one);
        SET_ARG(kernel, 2, tiny);
        launch(kernel, sizes[s], 0);
        read_buffer(out, count * sizeof *seen, seen);
        for (size_t i = 0; i < count; i++)
            CHECK(seen[i] == expected[i % RESULTS], "result %zu is %#x", i, seen[i]);
    }
}

static void expect_fill(cl_channel_type type, const cl_float *colour, cl_ulong want)
{
    cl_image_format format = {CL_RGBA, type};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 1};
    size_t origin[3] = {0}, region[3] = {1, 1, 1};
    cl_ulong pixel = 0;
    cl_mem image = NEW(clCreateImage(context, 0, &format, &shape, NULL, &err));
    CL(clEnqueueFillImage(queue, image, colour, origin, region, 0, NULL, NULL));
    CL(clEnqueueReadImage(queue, image, CL_TRUE, origin, region, 0, 0, &pixel, 0, NULL, NULL));
    CHECK(pixel == want, "a pixel of type %#x is %#lx, not %#lx", type, pixel, want);
}

static void fills(void)
{
    static const cl_float plain[4] = {0.3f, 0.7001f, 0.11f, 0.9f}, odd[4] = {NAN, 3e38f, 0x1p-24f, 1};
    expect_fill(CL_UNORM_INT8, plain, 0xe61cb34c);
    expect_fill(CL_UNORM_INT8, odd, 0xff00ff00);
    expect_fill(CL_HALF_FLOAT, plain, 0x3b332f0a399a34cd);
    expect_fill(CL_HALF_FLOAT, odd, 0x3c0000017c007e00);
}

/* The host formats what a kernel prints. */
static void printing(void)
{
    char text[80] = "";
    const cl_uint tiny = 1;
    cl_kernel kernel = build_kernel("kernel void k(float x) { printf(\"%.2e %.1f\", x, 0.27f); }", NULL);
    FILE *output = tmpfile();
    CHECK(output && dup2(fileno(output), STDOUT_FILENO) >= 0, "cannot capture the output");
    SET_ARG(kernel, 0, tiny);
    launch(kernel, 1, 0);
    CL(clFinish(queue));
    fflush(stdout);
    CHECK(pread(STDOUT_FILENO, text, sizeof text - 1, 0) >= 0 && !strcmp(text, "1.40e-45 0.3"),
          "the kernel printed \"%s\"", text);
}

static void under_mode(int rounding, int traps)
{
    setenv("GANTRY_TIME_LIMIT", traps ? "100.1" : "", 1);
    setenv("GANTRY_BUILD_SECONDS", "100.1", 1);
    fesetround(rounding);
    set_mode(get_mode() | FLUSH_DENORMALS);
    feclearexcept(FE_ALL_EXCEPT);
    /* Most Arm processors cannot trap. */
    if (feenableexcept(traps) < 0)
        traps = 0;
    unsigned before = get_mode();
    open_device();
    kernels();
    fills();
    printing();
    CHECK(get_mode() == before, "the mode went from %#x to %#x", before, get_mode());
    CHECK(fegetround() == rounding && fegetexcept() == traps, "the x87's mode has changed");
    CHECK(!fetestexcept(FE_ALL_EXCEPT), "an exception flag was raised");
}

int main(void)
{
    watchdog();
    const int modes[][2] = {{FE_TOWARDZERO, 0}, {FE_UPWARD, FE_ALL_EXCEPT}};
    for (size_t i = 0; i < COUNT(modes); i++) {
        pid_t child = fork_child();
        if (!child) {
            under_mode(modes[i][0], modes[i][1]);
            exit(0);
        }
        expect_exit(child, 0, "under another floating-point mode");
    }
    return 0;
}
