/* Running out of GPU memory is an error from the call, and the memory can be used again. */
#include "gpu.h"

enum { MAX_BUFFERS = 64 };

/* Takes buffers until one is refused, releases them, and returns how many it got. */
static int exhaust(size_t size) {
    cl_mem buffers[MAX_BUFFERS];
    cl_int error = CL_SUCCESS, pattern = 7;
    int count = 0;
    while (!error) {
        CHECK(count < MAX_BUFFERS, "the GPU never ran out of memory");
        cl_mem buffer = buffers[count++] = NEW(clCreateBuffer(context, 0, size, NULL, &err));
        error = clEnqueueFillBuffer(queue, buffer, &pattern, 4, size - 4, 4, 0, NULL, NULL);
    }
    CHECK(error == CL_MEM_OBJECT_ALLOCATION_FAILURE, "the error is %d", error);
    CL(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, size - 4, 4, &error, 0, NULL, NULL));
    CHECK(error == pattern, "an earlier buffer holds %d", error);
    for (int i = 0; i < count; i++)
        CL(clReleaseMemObject(buffers[i]));
    return count - 1;
}

int main(void) {
    open_gpu_and_cpu();
    size_t size = device_number(CL_DEVICE_GLOBAL_MEM_SIZE) / 32 / 4096 * 4096;
    int first = exhaust(size), second = exhaust(size);
    CHECK(first > 1 && second >= first - 1, "%d buffers fitted, then only %d", first, second);
    return 0;
}
