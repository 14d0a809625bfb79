/* A transfer that is not blocking returns while a kernel ahead of it runs, and still keeps its place.
 * The kernel ends only when the host lets it, so an enqueue that waits for it hangs. */
#include "../opencl/support.h"

int main(void)
{
    watchdog();
    open_device();
    /* Intel GPUs offer no fine grain. The simulated one has no caches, so its coarse grain serves. */
    cl_bitfield sharing = INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES);
    cl_svm_mem_flags grain = sharing & CL_DEVICE_SVM_FINE_GRAIN_BUFFER ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0;
    volatile cl_int *may_end = clSVMAlloc(context, grain, sizeof *may_end, 0);
    CHECK(may_end, "there is no shared memory");
    cl_kernel kernel = build_kernel(
        "kernel void k(volatile global int *may_end, global int *out) { while (!*may_end); *out = 1; }", NULL);
    cl_int value = 0, later = 2;
    cl_mem buffer = NEW(clCreateBuffer(context, 0, sizeof value, NULL, &err));
    CL(clSetKernelArgSVMPointer(kernel, 0, (void *)may_end));
    SET_ARG(kernel, 1, buffer);

    for (int transfer = 0; transfer < 3; transfer++) {
        *may_end = 0;
        launch(kernel, 1, 1);
        CL(clFlush(queue));
        if (transfer == 0)
            CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof later, &later, 0, NULL, NULL));
        if (transfer == 1)
            CL(clEnqueueFillBuffer(queue, buffer, &later, sizeof later, 0, sizeof later, 0, NULL, NULL));
        CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof value, &value, 0, NULL, NULL));
        *may_end = 1;
        CL(clFinish(queue));
        CHECK(value == (transfer < 2 ? later : 1), "after transfer %d the buffer holds %d", transfer, value);
    }
    return 0;
}
