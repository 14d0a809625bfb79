/* A device that can be partitioned gives sub-devices that describe themselves, share a context
 * and its buffers, and run what was built for their parent. */
#include "support.h"

enum { N = 4096, MAX_PARTS = 1024 };

static cl_uint units_of(cl_device_id of)
{
    return INFO(cl_uint, clGetDeviceInfo, of, CL_DEVICE_MAX_COMPUTE_UNITS);
}

/* Each part adds 1 to every element, after the part before it. */
static void take_turns(cl_uint count, const cl_device_id *parts)
{
    static cl_int data[N];
    memset(data, 0, sizeof data);
    const char *source = "kernel void k(global int *data) { data[get_global_id(0)] += 1; }";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    cl_mem buffer = new_buffer(sizeof data, data);
    SET_ARG(kernel, 0, buffer);
    cl_event previous;
    for (cl_uint i = 0; i < count; i++) {
        queue = new_queue(parts[i], 0);
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){N}, NULL, i > 0,
                                  i > 0 ? &previous : NULL, &previous));
    }
    read_buffer(buffer, sizeof data, data);
    for (int i = 0; i < N; i++)
        EQUAL(data[i], count);
}

int main(void)
{
    watchdog();
    setenv("GANTRY_CPU_THREADS", "5", 1); /* whatever cores the machine has */
    open_device();
    cl_uint count, units = units_of(device);
    cl_device_id parts[MAX_PARTS];
    cl_device_partition_property singles[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    if (INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES) == 0) {
        EXPECT(CL_INVALID_VALUE, clCreateSubDevices(device, singles, MAX_PARTS, parts, NULL));
        SKIP("the device cannot be partitioned");
    }
    cl_device_partition_property too_many[] = {CL_DEVICE_PARTITION_BY_COUNTS, units, 1, 0, 0};
    EXPECT(CL_INVALID_DEVICE_PARTITION_COUNT, clCreateSubDevices(device, too_many, MAX_PARTS, parts, NULL));
    EXPECT(CL_INVALID_VALUE, clCreateSubDevices(device, singles, units - 1, parts, NULL));
    CL(clCreateSubDevices(device, singles, MAX_PARTS, parts, &count));
    EQUAL(count, units);
    take_turns(count, parts); /* in the parent's context */

    /* As many equal parts as fit, so the whole device makes one. */
    for (cl_uint each = 2; each <= units; each++) {
        cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, each, 0};
        CL(clCreateSubDevices(device, equally, MAX_PARTS, parts, &count));
        EQUAL(count, units / each);
        EQUAL(units_of(parts[count - 1]), each);
        take_turns(count, parts);
    }

    cl_device_partition_property got[5], uneven[] = {CL_DEVICE_PARTITION_BY_COUNTS, units - 1, 1, 0, 0};
    CL(clCreateSubDevices(device, uneven, MAX_PARTS, parts, &count));
    EQUAL(count, 2);
    EQUAL(units_of(parts[0]), units - 1);
    EQUAL(units_of(parts[1]), 1);
    EQUAL(INFO(cl_device_id, clGetDeviceInfo, parts[1], CL_DEVICE_PARENT_DEVICE), device);
    CL(clGetDeviceInfo(parts[1], CL_DEVICE_PARTITION_TYPE, sizeof got, got, NULL));
    CHECK(!memcmp(got, uneven, sizeof got), "a sub-device reports another partition type");
    context = NEW(clCreateContext(NULL, count, parts, NULL, NULL, &err));
    REFUSED(CL_INVALID_DEVICE, clCreateCommandQueue(context, device, 0, &err));
    CL(clReleaseDevice(parts[0])); /* the context keeps it */
    take_turns(count, parts);

    /* A build for the parent covers the parts that the context lists beside it. */
    parts[count] = device;
    context = NEW(clCreateContext(NULL, count + 1, parts, NULL, NULL, &err));
    cl_program program = build("kernel void k(void) {}", NULL);
    EQUAL(INFO(cl_int, clGetProgramBuildInfo, program, parts[1], CL_PROGRAM_BUILD_STATUS), CL_BUILD_SUCCESS);
    return 0;
}
