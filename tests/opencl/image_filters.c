/* A linear filter gives the weighted pixels, in every format and with every sampler. Texture hardware
 * keeps eight bits of each weight, which the tolerance allows for. */
#include "support.h"

enum { HEIGHT = 9, MAX_WIDTH = 64, SAMPLES = 256 };

static const float TOLERANCE = 3.0f / 256;

static const char SOURCE[] =
    "kernel void k(read_only image2d_t in, sampler_t sampler, global float2 *at, global float4 *filtered,"
    "              global float4 *pixels) {"
    "    int i = get_global_id(0), width = get_image_width(in);"
    "    filtered[i] = read_imagef(in, sampler, at[i]);"
    "    for (; i < width * get_image_height(in); i += get_global_size(0))"
    "        pixels[i] = read_imagef(in, (int2)(i % width, i / width));"
    "}";

static cl_float2 places[SAMPLES];
static cl_float4 filtered[SAMPLES], pixels[HEIGHT * MAX_WIDTH];

/* The pixel that an index stands for, or -1 for the border. */
static int address(cl_addressing_mode mode, int index, int size)
{
    if (mode == CL_ADDRESS_REPEAT)
        return (index + size) % size;
    if (index >= 0 && index < size)
        return index;
    return mode == CL_ADDRESS_CLAMP ? -1 : index < 0 ? 0 : size - 1;
}

static float to_pixels(cl_addressing_mode mode, float coordinate, int size)
{
    if (mode == CL_ADDRESS_REPEAT)
        coordinate -= floorf(coordinate);
    if (mode == CL_ADDRESS_MIRRORED_REPEAT)
        coordinate = fabsf(coordinate - 2 * rintf(coordinate / 2));
    return coordinate * size - 0.5f;
}

static float expected(cl_addressing_mode mode, int width, cl_float2 place, int component, float border)
{
    float x = to_pixels(mode, place.x, width), y = to_pixels(mode, place.y, HEIGHT), sum = 0;
    for (int row = floorf(y); row <= floorf(y) + 1; row++)
        for (int column = floorf(x); column <= floorf(x) + 1; column++) {
            int i = address(mode, column, width), j = address(mode, row, HEIGHT);
            float value = i < 0 || j < 0 ? border : pixels[j * width + i].s[component];
            sum += (1 - fabsf(x - column)) * (1 - fabsf(y - row)) * value;
        }
    return sum;
}

static void write_random_pixels(cl_mem image, cl_channel_type type, size_t width)
{
    static union {
        cl_float floats[4 * HEIGHT * MAX_WIDTH];
        cl_half halves[4 * HEIGHT * MAX_WIDTH];
    } bytes;
    random_bytes(&bytes, sizeof bytes);
    for (size_t i = 0; i < COUNT(bytes.floats); i++) {
        if (type == CL_FLOAT)
            bytes.floats[i] = random_below(1000) / 1000.0f;
        if (type == CL_HALF_FLOAT)
            bytes.halves[i] &= 0x3bff; /* from 0 to 1 */
    }
    CL(clEnqueueWriteImage(queue, image, CL_TRUE, (size_t[3]){0}, (size_t[]){width, HEIGHT, 1}, 0, 0, &bytes, 0, NULL, NULL));
}

static void check_format(cl_kernel kernel, cl_image_format format, int width, cl_mem results[2])
{
    const cl_addressing_mode modes[] = {CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_MIRRORED_REPEAT, CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT};
    cl_channel_order order = format.image_channel_order;
    int has_opaque_border = order == CL_R || order == CL_RG || order == CL_LUMINANCE;
    cl_mem image = NEW(clCreateImage2D(context, 0, &format, width, HEIGHT, 0, NULL, &err));
    SET_ARG(kernel, 0, image);
    for (size_t m = 0; m < COUNT(modes); m++) {
        /* A filter must see each new content. */
        write_random_pixels(image, format.image_channel_data_type, width);
        cl_sampler sampler = NEW(clCreateSampler(context, CL_TRUE, modes[m], CL_FILTER_LINEAR, &err));
        SET_ARG(kernel, 1, sampler);
        launch(kernel, SAMPLES, 0);
        read_buffer(results[0], sizeof filtered, filtered);
        read_buffer(results[1], sizeof pixels, pixels);
        for (int i = 0; i < SAMPLES; i++)
            for (int c = 0; c < 4; c++) {
                float got = filtered[i].s[c], want = expected(modes[m], width, places[i], c, c == 3 && has_opaque_border);
                CHECK(fabsf(got - want) <= TOLERANCE, "order %#x, type %#x, width %d, mode %#x: sample %d has %g, not %g",
                      order, format.image_channel_data_type, width, modes[m], i, got, want);
            }
        CL(clReleaseSampler(sampler));
    }
    CL(clReleaseMemObject(image));
}

int main(void)
{
    watchdog();
    open_device();
    if (!INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_IMAGE_SUPPORT))
        SKIP("the device has no images");
    for (int i = 0; i < SAMPLES; i++)
        places[i] = (cl_float2){{random_below(3000) / 2000.0f - 0.25f, random_below(3000) / 2000.0f - 0.25f}};
    cl_kernel kernel = build_kernel(SOURCE, "");
    cl_mem at = new_buffer(sizeof places, places);
    cl_mem results[] = {new_buffer(sizeof filtered, filtered), new_buffer(sizeof pixels, pixels)};
    SET_ARG(kernel, 2, at);
    SET_ARG(kernel, 3, results[0]);
    SET_ARG(kernel, 4, results[1]);

    cl_image_format formats[128];
    cl_uint count;
    CL(clGetSupportedImageFormats(context, CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D, COUNT(formats), formats, &count));
    for (cl_uint i = 0; i < count; i++) {
        cl_channel_type type = formats[i].image_channel_data_type;
        if (type >= CL_SIGNED_INT8 && type <= CL_UNSIGNED_INT32)
            continue;
        /* NVIDIA's textures take only rows that are a multiple of 32 bytes. */
        check_format(kernel, formats[i], MAX_WIDTH, results);
        check_format(kernel, formats[i], 13, results);
    }
    return 0;
}
