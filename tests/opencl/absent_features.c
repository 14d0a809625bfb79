/* What is not built is reported as absent and refused, the way OpenCL 3.0 prescribes. */
#include "support.h"
#include <CL/cl_gl.h>

static void CL_CALLBACK never_program(cl_program program, void *data) { FAIL("a refused callback ran"); }
static void CL_CALLBACK never_native(void *arguments) { FAIL("a refused native kernel ran"); }

int main(void)
{
    watchdog();
    open_device();
    EQUAL(INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_PIPE_SUPPORT), CL_FALSE);
    REFUSED(CL_INVALID_OPERATION, clCreatePipe(context, 0, 4, 4, NULL, &err));

    cl_queue_properties on_device[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES), 0);
    REFUSED(CL_INVALID_QUEUE_PROPERTIES, clCreateCommandQueueWithProperties(context, device, on_device, &err));
    EXPECT(CL_INVALID_OPERATION, clSetDefaultDeviceCommandQueue(context, device, queue));
    EXPECT(CL_INVALID_OPERATION, clSetCommandQueueProperty(queue, CL_QUEUE_PROFILING_ENABLE, CL_FALSE, NULL));

    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_EXECUTION_CAPABILITIES), CL_EXEC_KERNEL);
    EXPECT(CL_INVALID_OPERATION, clEnqueueNativeKernel(queue, never_native, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    EQUAL(strlen(INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_BUILT_IN_KERNELS)), 0);
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithBuiltInKernels(context, 1, &device, "blur", &err));
    EXPECT(CL_INVALID_OPERATION, clSetProgramReleaseCallback(build("", NULL), never_program, NULL));

    CHECK(!has_extension("cl_khr_gl_sharing"), "graphics sharing is listed");
    REFUSED(CL_INVALID_CONTEXT, clCreateFromGLBuffer(context, 0, 1, &err));
    REFUSED(CL_INVALID_CONTEXT, clCreateFromGLTexture(context, 0, 0, 0, 1, &err));
    EXPECT(CL_INVALID_OPERATION, clEnqueueAcquireGLObjects(queue, 0, NULL, 0, NULL, NULL));
    return 0;
}
