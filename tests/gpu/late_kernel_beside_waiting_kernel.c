/* A kernel waits for one that is created after it has started. NVIDIA's driver cannot load that one,
 * so its launch must fail, and not hang. It takes a minute. */
#include "gpu.h"

int main(void)
{
    open_gpu_and_cpu();
    open_device();
    alarm(60 + TIME_LIMIT);
    cl_kernel waiter = build_kernel("kernel void k(volatile global int *flag) { flag[1] = 1; while (!*flag) {} }", "");
    volatile cl_int *flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 2 * sizeof *flag, 0);
    flag[0] = flag[1] = 0;
    CL(clSetKernelArgSVMPointer(waiter, 0, (void *)flag));
    launch(waiter, 1, 0);
    CL(clFlush(queue));
    while (!flag[1])
        usleep(1000);

    queue = new_queue(device, 0);
    cl_kernel late = build_kernel("kernel void k(global int *flag) { *flag = 1; }", "");
    CL(clSetKernelArgSVMPointer(late, 0, (void *)flag));
    launch(late, 1, 0);
    CHECK(clFinish(queue) != CL_SUCCESS, "the launch has succeeded");
    EQUAL(flag[0], 0);
    return 0;
}
