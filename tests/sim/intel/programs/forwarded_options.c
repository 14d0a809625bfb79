/* On the forwarding example, Intel's own options are taken, and those of other vendors are not. */
#include "../../../opencl/support.h"

int main(void)
{
    watchdog();
    open_device();
    const char *source = "kernel void k(global int *out) { *out = 7; }";
    EQUAL(run_for_int(build_kernel(source, "-cl-intel-greater-than-4GB-buffer-required")), 7);
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    EXPECT(CL_INVALID_BUILD_OPTIONS, clBuildProgram(program, 1, &device, "-cl-acme-fast", NULL, NULL));
    return 0;
}
