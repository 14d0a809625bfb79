/* Far more queues than a GPU has in hardware all work, each waiting for the one before. */
#include "gpu.h"

enum { QUEUES = 300 };

int main(void) {
    open_gpu_and_cpu();
    cl_kernel kernel = build_for_both("kernel void k(global uint *x, uint n) { *x = *x * 3 + n; }");
    cl_uint want = 1, got;
    cl_mem cell = new_buffer(sizeof want, &want);
    SET_ARG(kernel, 0, cell);
    cl_event last = NULL;
    for (cl_uint n = 0; n < QUEUES; n++) {
        cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, n % 2 * CL_QUEUE_PROFILING_ENABLE, 0};
        queue = NEW(clCreateCommandQueueWithProperties(context, device, timed, &err));
        SET_ARG(kernel, 1, n);
        cl_event before = last;
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, n > 0,
                                  n ? &before : NULL, &last));
        CL(clFlush(queue));
        want = want * 3 + n;
    }
    read_buffer(cell, sizeof got, &got);
    CHECK(got == want, "the result is %u, not %u", got, want);
    return 0;
}
