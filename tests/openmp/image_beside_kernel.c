/* The program's first region comes while an OpenCL kernel waits for this thread. NVIDIA's driver
 * cannot load the region's image then, so the process must end with that reason, and not hang. */
#undef _GNU_SOURCE
#include "../opencl/support.h"

int main(void)
{
    watchdog();
    open_device();
    cl_kernel waiter = build_kernel("kernel void k(volatile global int *flag) { while (!*flag) {} }", "");
    void *flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof(cl_int), 0);
    CL(clSetKernelArgSVMPointer(waiter, 0, flag));
    launch(waiter, 1, 0);
    CL(clFlush(queue));
#pragma omp target
    {}
    return 0;
}
