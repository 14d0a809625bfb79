/* With GANTRY_TIME_LIMIT set, a kernel that never ends loses its device, and keeps its buffer. */
#include "../opencl/support.h"

static atomic_int was_destroyed;

static void CL_CALLBACK note_destruction(cl_mem buffer, void *unused) { was_destroyed = 1; }

int main(void) {
    const char *source = "kernel void spin(volatile global int *flag) { while (*flag == 0); }";
    cl_platform_id platform;
    cl_bool is_available;
    size_t one = 1;
    int zero = 0;
    setenv("GANTRY_TIME_LIMIT", "0.3", 1);
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    queue = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "spin", &err));
    cl_mem flag = NEW(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zero, &zero, &err));
    CL(clSetMemObjectDestructorCallback(flag, note_destruction, NULL));
    SET_ARG(kernel, 0, flag);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clReleaseKernel(kernel));
    CL(clReleaseProgram(program));
    CL(clReleaseMemObject(flag));

    CHECK(clFinish(queue) != CL_SUCCESS, "clFinish reported success");
    CL(clGetDeviceInfo(device, CL_DEVICE_AVAILABLE, sizeof is_available, &is_available, NULL));
    CHECK(!is_available, "the device is still available");
    usleep(200000);
    CHECK(!was_destroyed, "the buffer was freed under the running kernel");
    return 0;
}
