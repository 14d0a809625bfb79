/* Planted bugs in calls of OpenCL. The comments are those of kernels.cl. */
#include "../opencl/support.h"

static int numbers[64];

static cl_mem filled(void)
{
    return new_buffer(sizeof numbers, numbers);
}

static void mapped_buffers(cl_kernel reader, cl_kernel writer)
{
    const size_t one = 1;
    cl_mem buffer = filled();
    SET_ARG(reader, 0, buffer);
    SET_ARG(writer, 0, buffer);
    void *view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 8, 0, NULL, NULL, &err); // finds use-while-mapped
    CL(clEnqueueNDRangeKernel(queue, reader, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clEnqueueNDRangeKernel(queue, writer, 1, NULL, &one, NULL, 0, NULL, NULL)); // finds use-while-mapped out
    CL(clEnqueueUnmapMemObject(queue, buffer, view, 0, NULL, NULL));

    view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, 8, 0, NULL, NULL, &err); // finds use-while-mapped
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 8, 8, numbers, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 4, 8, numbers, 0, NULL, NULL)); // finds use-while-mapped
    CL(clEnqueueUnmapMemObject(queue, buffer, view, 0, NULL, NULL));
    CL(clEnqueueNDRangeKernel(queue, writer, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clFinish(queue));
    CL(clReleaseMemObject(buffer));
}

static void released_objects(cl_kernel writer)
{
    const size_t one = 1;
    cl_mem buffer = filled();
    SET_ARG(writer, 0, buffer);
    CL(clReleaseMemObject(buffer)); // finds use-after-release
    cl_mem successor = filled();
    clEnqueueNDRangeKernel(queue, writer, 1, NULL, &one, NULL, 0, NULL, NULL); // finds use-after-release
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, numbers, 0, NULL, NULL); // finds use-after-release buffer
    clReleaseMemObject(buffer); // finds use-after-release memobj
    CL(clReleaseMemObject(successor));

    void *shared = clSVMAlloc(context, 0, 64, 0);
    clSVMFree(context, shared); // finds use-after-release
    clEnqueueSVMMemcpy(queue, CL_TRUE, numbers, shared, 0, 0, NULL, NULL); // finds use-after-release src_ptr
    clSVMFree(context, shared); // finds use-after-release svm_pointer
}

static void release_at_exit(void)
{
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
}

int main(void)
{
    atexit(release_at_exit);
    open_device();
    cl_kernel reader = build_kernel("kernel void k(global int *in) { if (*in == 5) printf(\"five\"); }", NULL);
    cl_kernel writer = build_kernel("kernel void k(global int *out) { *out = 1; }", NULL);
    mapped_buffers(reader, writer);
    released_objects(writer);
    CL(clReleaseKernel(reader));
    CL(clReleaseKernel(writer));

    cl_event marker;
    clCreateBuffer(context, 0, 4, NULL, &err); // finds leak
    for (int i = 0; i < 3; i++)
        clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker); // finds leak event
    puts("ended well");
    return 0;
}
