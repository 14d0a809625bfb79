/* Images of every type keep their pixels through seeded random transfers, and kernels sample them.
 * A device without images says so in the way that OpenCL 3.0 prescribes. */
#include "support.h"

enum { SIDE = 7, PIXELS = SIDE * SIDE * SIDE, STEPS = 60 };

static const cl_image_format rgba8 = {CL_RGBA, CL_UNSIGNED_INT8};

/* Pixels in the order of the API's coordinates, in which a 1D array's layer is y. */
static cl_uint model[SIDE][SIDE][SIDE];

#define FOR_PIXELS(region)                       \
    for (size_t z = 0; z < (region)[2]; z++)     \
        for (size_t y = 0; y < (region)[1]; y++) \
            for (size_t x = 0; x < (region)[0]; x++)
#define MODEL_AT(origin) model[(origin)[2] + z][(origin)[1] + y][(origin)[0] + x]

static void random_step(cl_mem image, cl_mem twin, cl_mem buffer, const size_t size[3], int is_line_array)
{
    size_t origin[3], region[3], zero[3] = {0}, row, slice;
    for (int d = 0; d < 3; d++) {
        origin[d] = random_below(size[d]);
        region[d] = 1 + random_below(size[d] - origin[d]);
    }
    cl_uint packed[PIXELS], *next = packed;
    random_bytes(packed, sizeof packed);
    switch (random_below(4)) {
    case 0:
        CL(clEnqueueWriteImage(queue, twin, CL_TRUE, zero, region, 0, 0, packed, 0, NULL, NULL));
        CL(clEnqueueCopyImage(queue, twin, image, zero, origin, region, 0, NULL, NULL));
        FOR_PIXELS(region) MODEL_AT(origin) = *next++;
        break;
    case 1:
        CL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof packed, packed, 0, NULL, NULL));
        CL(clEnqueueCopyBufferToImage(queue, buffer, image, 0, origin, region, 0, NULL, NULL));
        FOR_PIXELS(region) MODEL_AT(origin) = *next++;
        break;
    case 2:
        CL(clEnqueueFillImage(queue, image, (cl_uint[]){1, 2, 300, 4}, origin, region, 0, NULL, NULL));
        FOR_PIXELS(region) MODEL_AT(origin) = 0x04ff0201;
        break;
    default: {
        char *mapped = NEW(clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, origin,
                                             region, &row, &slice, 0, NULL, NULL, &err));
        FOR_PIXELS(region) {
            cl_uint *pixel = (cl_uint *)(mapped + z * slice + y * (is_line_array ? slice : row)) + x;
            EQUAL(*pixel, MODEL_AT(origin));
            *pixel = MODEL_AT(origin) = *next++;
        }
        CL(clEnqueueUnmapMemObject(queue, image, mapped, 0, NULL, NULL));
    }
    }
    CL(clEnqueueCopyImageToBuffer(queue, image, buffer, zero, size, 0, 0, NULL, NULL));
    read_buffer(buffer, sizeof packed, next = packed);
    FOR_PIXELS(size) EQUAL(*next++, MODEL_AT(zero));
}

static void transfers(cl_mem_object_type type, int dimensions, cl_mem_flags flags)
{
    static cl_uint host[SIDE][SIDE][SIDE];
    random_bytes(model, sizeof model);
    memcpy(host, model, sizeof host);
    int is_line_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
    size_t size[3] = {5, dimensions > 1 ? 4 : 1, dimensions > 2 ? 3 : 1}, zero[3] = {0};
    cl_image_desc description = {type, size[0], size[1], size[2], size[dimensions - 1]};
    cl_mem twin = NEW(clCreateImage(context, 0, &rgba8, &description, NULL, &err));
    description.image_row_pitch = sizeof **host;
    description.image_slice_pitch = is_line_array ? sizeof **host : dimensions > 2 ? sizeof *host : 0;
    cl_mem image = NEW(clCreateImage(context, flags, &rgba8, &description, host, &err));
    cl_mem buffer = NEW(clCreateBuffer(context, 0, sizeof model, NULL, &err));
    for (int i = 0; i < STEPS; i++)
        random_step(image, twin, buffer, size, is_line_array);

    cl_uint got[SIDE][SIDE][SIDE];
    CL(clEnqueueReadImage(queue, image, CL_TRUE, zero, size, description.image_row_pitch,
                          description.image_slice_pitch, got, 0, NULL, NULL));
    FOR_PIXELS(size) EQUAL(got[z][y][x], MODEL_AT(zero));
    EXPECT(CL_INVALID_VALUE, clEnqueueReadImage(queue, image, CL_TRUE, (size_t[]){1, 0, 0}, size,
                                                0, 0, got, 0, NULL, NULL));
}

static void sampling(void)
{
    cl_kernel kernel = build_kernel(
        "kernel void k(read_only image2d_t in, sampler_t sampler, write_only image2d_t out) {\n"
        "    int2 at = (int2)(get_global_id(0), 0);\n"
        "    write_imagef(out, at, read_imagef(in, sampler, (float2)(at.x, 0.5f)) + get_image_width(in));\n"
        "}\n", NULL);
    const cl_image_format grey = {CL_R, CL_FLOAT};
    float pixels[4] = {2, 4, 8, 16}, want[4] = {5, 7, 10, 16};
    cl_mem in = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &grey, 4, 1, 0, pixels, &err));
    cl_mem out = NEW(clCreateImage2D(context, 0, &grey, 4, 1, 0, NULL, &err));
    cl_mem buffer = new_buffer(sizeof pixels, pixels);
    cl_sampler sampler = NEW(clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR, &err));
    EXPECT(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    EXPECT(CL_INVALID_SAMPLER, clSetKernelArg(kernel, 1, sizeof sampler, NULL));
    SET_ARG(kernel, 0, in);
    SET_ARG(kernel, 1, sampler);
    SET_ARG(kernel, 2, out);
    launch(kernel, 4, 0);
    CL(clEnqueueReadImage(queue, out, CL_TRUE, (size_t[]){0, 0, 0}, (size_t[]){4, 1, 1}, 0, 0, pixels,
                          0, NULL, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(fabsf(pixels[i] - want[i]) < 1e-2f, "pixel %d is %g, not %g", i, pixels[i], want[i]);
}

/* Outside the image, a filter reads the edge alone: not even a NaN beside it takes part. */
static void filter_at_the_edges(void)
{
    float pixels[] = {5, NAN, 7}, got[4] = {0};
    cl_kernel kernel = build_kernel("kernel void k(global float *out, image2d_t in) {"
                                    "  const sampler_t how = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;"
                                    "  float4 places = (float4)(-10, 0.25f, 2.75f, 10);"
                                    "  int i = get_global_id(0);"
                                    "  out[i] = read_imagef(in, how, (float2)(places[i], 0.25f)).x; }", "");
    cl_image_format format = {CL_R, CL_FLOAT};
    cl_mem in = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, COUNT(pixels), 1, 0, pixels, &err));
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, in);
    launch(kernel, COUNT(got), 0);
    read_buffer(out, sizeof got, got);
    for (size_t i = 0; i < COUNT(got); i++)
        CHECK(got[i] == (i < 2 ? 5 : 7), "read %zu gives %g", i, got[i]);
}

int main(void)
{
    watchdog();
    open_device();
    cl_uint formats;
    CL(clGetSupportedImageFormats(context, CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D, 0, NULL, &formats));
    if (!INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_IMAGE_SUPPORT)) {
        EQUAL(formats, 0);
        REFUSED(CL_INVALID_OPERATION, clCreateImage2D(context, 0, &rgba8, 4, 4, 0, NULL, &err));
        REFUSED(CL_INVALID_OPERATION, clCreateSamplerWithProperties(context, NULL, &err));
        SKIP("the device has no images");
    }
    CHECK(formats > 0, "there are no image formats");
    const cl_mem_flags flags[] = {CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
    for (size_t i = 0; i < COUNT(flags); i++) {
        transfers(CL_MEM_OBJECT_IMAGE1D, 1, flags[i]);
        transfers(CL_MEM_OBJECT_IMAGE1D_ARRAY, 2, flags[i]);
        transfers(CL_MEM_OBJECT_IMAGE2D, 2, flags[i]);
        transfers(CL_MEM_OBJECT_IMAGE2D_ARRAY, 3, flags[i]);
        transfers(CL_MEM_OBJECT_IMAGE3D, 3, flags[i]);
    }
    sampling();
    filter_at_the_edges();
    return 0;
}
