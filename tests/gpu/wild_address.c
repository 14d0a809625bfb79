/* A kernel that reads a wild address loses the GPU. Its events fail, the cpu goes on, exit is clean. */
#include "gpu.h"

int main(void) {
    open_gpu_and_cpu();
    cl_kernel kernel = build_for_both(
        "kernel void k(global int *out, ulong wild) { *out = wild ? *(global int *)wild : 5; }");
    cl_int value = 0;
    cl_ulong wild = 0xdead0000beef00, tame = 0;
    cl_mem on_gpu = new_buffer(sizeof value, &value), on_cpu = new_buffer(sizeof value, &value);
    cl_event faulting, behind, dependant;
    size_t one = 1;

    cl_event gate = NEW(clCreateUserEvent(context, &err));
    SET_ARG(kernel, 0, on_gpu);
    SET_ARG(kernel, 1, wild);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 1, &gate, &faulting));
    CL(clEnqueueReadBuffer(queue, on_gpu, CL_FALSE, 0, sizeof value, &value, 0, NULL, &behind));
    CL(clEnqueueMarkerWithWaitList(cpu_queue, 1, &faulting, &dependant));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));

    CHECK(clFinish(queue) != CL_SUCCESS, "clFinish reported success");
    CHECK(clFinish(cpu_queue) != CL_SUCCESS, "the dependant's queue reported success");
    CHECK(status_of(faulting) < 0 && status_of(behind) < 0 && status_of(dependant) < 0,
          "an event did not fail");
    CHECK(!device_number(CL_DEVICE_AVAILABLE), "the GPU is still available");
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL) != CL_SUCCESS,
          "the lost GPU accepted a launch");

    SET_ARG(kernel, 0, on_cpu);
    SET_ARG(kernel, 1, tame);
    CL(clEnqueueNDRangeKernel(cpu_queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(cpu_queue, on_cpu, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    CHECK(value == 5, "the cpu computed %d", value);
    CL(clReleaseMemObject(on_gpu));
    CL(clReleaseCommandQueue(queue));
    return 0;
}
