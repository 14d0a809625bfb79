/* A kernel's code may be generated for its first launch. Later launches, with other grids, groups,
 * image formats and samplers, must not get code that is right only for an earlier one. */
#include "support.h"

enum { MOST_ITEMS = 4096 };

static const struct Shape {
    size_t offset[2], global[2], local[2];
} shapes[] = {
    {{0, 0}, {64, 8}, {16, 4}},     {{0, 0}, {3, 80}, {1, 40}},      {{0, 0}, {2, 1}, {1, 1}},
    {{5, 7}, {6, 80}, {3, 40}},     {{0, 0}, {300, 1}, {100, 1}},    {{0, 0}, {40, 30}, {1, 1}},
    {{0x7ffffff9, 0}, {32, 2}, {32, 1}}, {{3, 0xfffffffd}, {8, 8}, {4, 4}}, {{0, 0}, {8, 2}, {4, 1}},
};

static const char *source =
    "#define AT(axis) (get_global_id(axis) - get_global_offset(axis))\n"
    "#define HERE out[AT(1) * get_global_size(0) + AT(0)]\n"
    "#define IDS ((int)get_global_id(0) + 3L * (uint)get_global_id(1))\n"
    "kernel void plain(global long *out) { HERE = IDS; }\n"
    "kernel void grouped(global long *out) {\n"
    "    long kept = HERE + IDS;\n"
    "    barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "    HERE = kept + 1000 * get_local_id(1) + 100000 * get_group_id(0);\n"
    "}\n";

static void run_shape(cl_kernel kernel, const struct Shape *shape, int is_grouped)
{
    static cl_long got[MOST_ITEMS];
    memset(got, 0, sizeof got);
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, shape->offset, shape->global, shape->local, 0, NULL, NULL));
    read_buffer(out, sizeof got, got);
    for (size_t y = 0; y < shape->global[1]; y++)
        for (size_t x = 0; x < shape->global[0]; x++) {
            cl_long want = (cl_int)(x + shape->offset[0]) + 3L * (cl_uint)(y + shape->offset[1]);
            if (is_grouped)
                want += 1000 * (y % shape->local[1]) + 100000 * (x / shape->local[0]);
            EQUAL(got[y * shape->global[0] + x], want);
        }
    CL(clReleaseMemObject(out));
}

static void vary_the_shape(void)
{
    for (size_t first = 0; first < scaled(COUNT(shapes), 1); first++) {
        cl_program program = build(source, "");
        for (int is_grouped = 0; is_grouped < 2; is_grouped++) {
            cl_kernel kernel = NEW(clCreateKernel(program, is_grouped ? "grouped" : "plain", &err));
            for (size_t i = 0; i < COUNT(shapes); i++)
                run_shape(kernel, &shapes[(first + i) % COUNT(shapes)], is_grouped);
        }
    }
}

/* There are more combinations than a kernel gets code of their own for. */
static void vary_the_format(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global uint *out, read_only image2d_t in, sampler_t how) {"
                                    "  *out = read_imageui(in, how, (int2)(2, 0)).x; }", "");
    const cl_channel_order orders[] = {CL_R, CL_RG, CL_RGBA};
    const cl_channel_type types[] = {CL_UNSIGNED_INT8, CL_UNSIGNED_INT16, CL_UNSIGNED_INT32};
    unsigned char pixels[32];
    random_bytes(pixels, sizeof pixels);
    for (int i = 0; i < 2 * 3 * 3; i++) {
        int has_border = i % 2, order = i / 2 % 3, type = i / 6;
        cl_image_format format = {orders[order], types[type]};
        cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 2, 1};
        cl_mem image = NEW(clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, pixels, &err));
        cl_addressing_mode mode = has_border ? CL_ADDRESS_CLAMP : CL_ADDRESS_CLAMP_TO_EDGE;
        cl_sampler sampler = NEW(clCreateSampler(context, CL_FALSE, mode, CL_FILTER_NEAREST, &err));
        SET_ARG(kernel, 1, image);
        SET_ARG(kernel, 2, sampler);
        cl_int want = 0;
        if (!has_border)
            memcpy(&want, pixels + (1 << (order + type)), 1 << type);
        EQUAL(run_for_int(kernel), want);
    }
}

/* The option is only a hint, but a kernel without it must keep its denormal numbers. */
static void flush_only_on_request(void)
{
    const char *halve = "kernel void k(global int *out) { *out = as_int(as_float(*out + 64) * 0.5f); }";
    cl_int flushed = run_for_int(build_kernel(halve, "-cl-denorms-are-zero"));
    if (INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU)
        EQUAL(flushed, 0);
    if (INFO(cl_device_fp_config, clGetDeviceInfo, device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM)
        EQUAL(run_for_int(build_kernel(halve, "")), 32);
}

/* Launches wait for their code in the queue, and need nothing that the program releases meanwhile. */
static void release_before_the_code_is_there(void)
{
    cl_int value = 0, want = 0;
    cl_mem cell = new_buffer(sizeof value, &value);
    for (int i = 1; i <= 6; i++) {
        char options[32];
        snprintf(options, sizeof options, "-DDIGIT=%d", i);
        cl_program program = build("kernel void k(global int *p, int by) { *p = *p * by + DIGIT; }", options);
        cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
        SET_ARG(kernel, 0, cell);
        for (cl_int by = 2; by <= 3; by++) {
            SET_ARG(kernel, 1, by);
            launch(kernel, 1, 0);
            want = want * by + i;
        }
        CL(clReleaseKernel(kernel));
        CL(clReleaseProgram(program));
    }
    read_buffer(cell, sizeof value, &value);
    EQUAL(value, want);
}

static void fail_and_try_again(void)
{
    setenv("GANTRY_CACHE_MIB", "0", 1);
    cl_kernel kernel = build_kernel("kernel void k(global int *p, local int *l) { *l = 7; *p = *l; }", "");
    cl_mem cell = new_buffer(sizeof(cl_int), &(cl_int){0});
    SET_ARG(kernel, 0, cell);
    CL(clSetKernelArg(kernel, 1, 1 + INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE), NULL));
    EXPECT(CL_OUT_OF_RESOURCES, clEnqueueTask(queue, kernel, 0, NULL, NULL));

    CL(clSetKernelArg(kernel, 1, sizeof(cl_int), NULL));
    setenv("GANTRY_COMPILER", "/bin/false", 1);
    launch(kernel, 1, 0);
    EXPECT(CL_OUT_OF_RESOURCES, clFinish(queue));
    unsetenv("GANTRY_COMPILER");
    EQUAL(run_for_int(kernel), 7);
}

int main(void)
{
    watchdog();
    open_device();
    vary_the_shape();
    if (INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_IMAGE_SUPPORT))
        vary_the_format();
    flush_only_on_request();
    release_before_the_code_is_there();
    if (INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU)
        fail_and_try_again();
    return 0;
}
