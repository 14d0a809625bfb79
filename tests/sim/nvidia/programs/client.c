/* Builds a kernel with as many images as the device reports, launches another, and says how that went. */
#include "../../../opencl/support.h"

static void build_with_images(cl_uint read, cl_uint written)
{
    char *source;
    size_t size;
    FILE *text = open_memstream(&source, &size);
    fputs("kernel void k(global int *out, sampler_t sampler", text);
    for (cl_uint i = 0; i < read + written; i++)
        fprintf(text, ", %s image2d_t image%u", i < read ? "read_only" : "write_only", i);
    fputs(") {}", text);
    fclose(text);
    build(source, NULL);
}

int main(void)
{
    watchdog();
    open_device();
    cl_uint read = INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_READ_IMAGE_ARGS);
    cl_uint written = INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_WRITE_IMAGE_ARGS);
    build_with_images(read, written);
    printf("images: %u and %u\n", read, written);

    cl_kernel kernel = build_kernel("kernel void k(global int *out) {}", NULL);
    cl_int value = 0;
    cl_mem out = new_buffer(sizeof value, &value);
    SET_ARG(kernel, 0, out);
    int failed = clEnqueueTask(queue, kernel, 0, NULL, NULL) ||
                 clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    printf("the launch %s, and the device is %s\n", failed ? "failed" : "ran",
           INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_AVAILABLE) ? "available" : "lost");
    return 0;
}
