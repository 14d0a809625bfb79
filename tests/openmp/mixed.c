/* One process uses all three front ends. clang builds the program, and gcc the library. */
#include "device.h"

#ifdef __clang__
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

int square_with_gcc(int value);

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int error, value = 12;
    check_that_regions_run_in_device_memory();
    CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &error);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, &error);
    value = 0;
    CHECK(!clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    CHECK(square_with_gcc(value) == 144);
    return 0;
}
#else
int square_with_gcc(int value) {
    int operand[1] = {value}, square;
#pragma acc parallel copyin(operand) copyout(square)
    square = operand[0] *= operand[0];
    CHECK(operand[0] == value);
    return square;
}
#endif
