/* Beyond the specification: new buffers, images and shared memory of up to 64 KiB hold zeros, however
 * they are first used. Each is made right after one of its size that was filled and released. */
#include "support.h"

enum { LIMIT = 64 << 10, DIRT = 0x55 };

static unsigned char seen[LIMIT];

/* Only the first `written` bytes may hold anything else, and they hold 1. */
static void expect_zeros(const unsigned char *bytes, size_t size, size_t written, const char *what)
{
    for (size_t i = 0; i < size; i++)
        CHECK(bytes[i] == (i < written), "%s of %zu bytes has %#x at %zu", what, size, bytes[i], i);
}

static cl_mem recycled_buffer(size_t size, cl_mem_flags flags)
{
    const unsigned char dirt = DIRT;
    cl_mem earlier = NEW(clCreateBuffer(context, 0, size, NULL, &err));
    CL(clEnqueueFillBuffer(queue, earlier, &dirt, 1, 0, size, 0, NULL, NULL));
    void *host = NEW(clEnqueueMapBuffer(queue, earlier, CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, &err));
    CL(clEnqueueUnmapMemObject(queue, earlier, host, 0, NULL, NULL));
    CL(clFinish(queue));
    CL(clReleaseMemObject(earlier));
    return NEW(clCreateBuffer(context, flags, size, NULL, &err));
}

static void expect_buffer(cl_mem buffer, size_t size, size_t written, const char *what)
{
    read_buffer(buffer, size, seen);
    expect_zeros(seen, size, written, what);
    CL(clReleaseMemObject(buffer));
}

static void buffers(size_t size, cl_kernel increment)
{
    const unsigned char one = 1;
    expect_buffer(recycled_buffer(size, 0), size, 0, "a buffer that is read");

    cl_mem buffer = recycled_buffer(size, 0);
    SET_ARG(increment, 0, buffer);
    launch(increment, 1, 1);
    expect_buffer(buffer, size, 1, "a counter");

    buffer = recycled_buffer(size, 0);
    CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 1, &one, 0, NULL, NULL));
    expect_buffer(buffer, size, 1, "a partly written buffer");

    buffer = recycled_buffer(size, 0);
    CL(clEnqueueFillBuffer(queue, buffer, &one, 1, 0, size, 0, NULL, NULL));
    expect_buffer(buffer, size, size, "a filled buffer");

    buffer = recycled_buffer(size, CL_MEM_ALLOC_HOST_PTR);
    void *host = NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, size, 0, NULL, NULL, &err));
    expect_zeros(host, size, 0, "a mapped buffer");
}

static void image(size_t size)
{
    cl_image_format format = {CL_R, CL_UNSIGNED_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = size / 4, .image_height = 4};
    size_t origin[3] = {0}, region[3] = {size / 4, 4, 1};
    for (int round = 0; round < 2; round++) {
        cl_mem made = NEW(clCreateImage(context, 0, &format, &shape, NULL, &err));
        CL(clEnqueueReadImage(queue, made, CL_TRUE, origin, region, 0, 0, seen, 0, NULL, NULL));
        expect_zeros(seen, size, 0, "an image");
        CL(clEnqueueFillImage(queue, made, (cl_uint[4]){DIRT}, origin, region, 0, NULL, NULL));
        CL(clFinish(queue));
        CL(clReleaseMemObject(made));
    }
}

static void shared_memory(size_t size, cl_svm_mem_flags grain)
{
    for (int round = 0; round < 2; round++) {
        unsigned char *memory = clSVMAlloc(context, grain, size, 0);
        CHECK(memory, "clSVMAlloc failed");
        if (!grain)
            CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, memory, size, 0, NULL, NULL));
        expect_zeros(memory, size, 0, "shared memory");
        memset(memory, DIRT, size);
        if (!grain)
            CL(clEnqueueSVMUnmap(queue, memory, 0, NULL, NULL));
        CL(clFinish(queue));
        clSVMFree(context, memory);
    }
}

int main(void)
{
    watchdog();
    open_device();
    cl_device_svm_capabilities sharing;
    CL(clGetDeviceInfo(device, CL_DEVICE_SVM_CAPABILITIES, sizeof sharing, &sharing, NULL));
    cl_kernel increment = build_kernel("kernel void k(global uchar *n) { *n += 1; }", NULL);
    const size_t sizes[] = {4, 532, LIMIT};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        buffers(sizes[i], increment);
        image(sizes[i]);
        if (sharing)
            shared_memory(sizes[i], sharing & CL_DEVICE_SVM_FINE_GRAIN_BUFFER ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0);
    }
    return 0;
}
