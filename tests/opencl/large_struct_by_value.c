/* A large struct is passed by value to a function that stays a call. That works on a CPU. Another
 * device may refuse the build or the launch. */
#include "support.h"

static const char *source =
    "typedef struct { int a[3000000]; } Big;\n"
    "__attribute__((noinline, cold)) int pick(Big big, int i) { big.a[i & 7] += 5; return big.a[i]; }\n"
    "kernel void k(global int *out) {\n"
    "    Big big;\n"
    "    for (int j = 0; j < 8; j++) big.a[j] = j + 2;\n"
    "    *out = pick(big, *out);\n"
    "}\n";

int main(void)
{
    watchdog();
    open_device();
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    int is_cpu = INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
    if (clBuildProgram(program, 1, &device, NULL, NULL, NULL)) {
        CHECK(!is_cpu, "the build was refused");
        return 0;
    }
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    cl_int value = 0;
    size_t one = 1;
    cl_mem out = new_buffer(sizeof value, &value);
    SET_ARG(kernel, 0, out);
    if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL) || clFinish(queue)) {
        CHECK(!is_cpu, "the launch failed");
        return 0;
    }
    read_buffer(out, sizeof value, &value);
    CHECK(value == 7, "the result is %d, not 7", value);
    return 0;
}
