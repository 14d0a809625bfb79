/* What the plugin has declined is absent, and it is given its options, a parameter table and the log. */
#include "../opencl/support.h"

static char *log_of(const char *options, cl_int status)
{
    const char *source = "kernel void k(char small, global int *out, local int *scratch, int4 wide) {}";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    EXPECT(status, clBuildProgram(program, 1, &device, options, NULL, NULL));
    return INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
}

int main(void)
{
    watchdog();
    open_device();
    EQUAL(INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_IMAGE_SUPPORT), CL_FALSE);
    EQUAL(INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_NUM_SUB_GROUPS), 0);
    EQUAL(has_extension("image") + has_extension("subgroup"), 0);
    EQUAL(has_extension("cl_khr_fp16"), 1);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    REFUSED(CL_INVALID_OPERATION, clCreateImage2D(context, 0, &format, 2, 2, 0, NULL, &err));

    CONTAINS(log_of("-DN=1 -cl-acme-accept", CL_SUCCESS),
             "-cl-acme-accept\n"
             "k: kind 0 at 0, 1 bytes\n"
             "k: kind 1 at 8, 8 bytes\n"
             "k: kind 2 at 16, 8 bytes\n"
             "k: kind 0 at 32, 16 bytes\n");
    CONTAINS(log_of("-cl-acme-refuse", CL_BUILD_PROGRAM_FAILURE), "only saves images\n-cl-acme-refuse\n");
    CONTAINS(log_of("-cl-other", CL_INVALID_BUILD_OPTIONS), "unknown option");
    return 0;
}
