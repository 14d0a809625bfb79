/* cl_ext_buffer_device_address: a buffer that a kernel reaches by address still follows the work. */
#include "support.h"

enum { PRIVATE_ADDRESS = 0x5000, DEVICE_ADDRESS = 0x5001, DEVICE_POINTERS = 0x5002, WORDS = 256 };

static cl_int (*set_address)(cl_kernel, cl_uint, cl_ulong);

static cl_mem addressed_buffer(cl_mem_flags flags, int *host)
{
    const cl_mem_properties properties[] = {PRIVATE_ADDRESS, CL_TRUE, 0};
    return NEW(clCreateBufferWithProperties(context, properties, flags, WORDS * sizeof(int), host, &err));
}

static cl_ulong address_of(cl_mem buffer, cl_uint device_index)
{
    cl_ulong addresses[2];
    CL(clGetMemObjectInfo(buffer, DEVICE_ADDRESS, sizeof addresses, addresses, NULL));
    return addresses[device_index];
}

int main(void)
{
    watchdog();
    cl_device_id devices[2];
    cl_uint count = open_devices(devices, COUNT(devices));
    device = devices[0];
    if (!has_extension("cl_ext_buffer_device_address"))
        SKIP("the device moves its memory");
    cl_platform_id platform = INFO(cl_platform_id, clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    set_address = clGetExtensionFunctionAddressForPlatform(platform, "clSetKernelArgDevicePointerEXT");

    const char *source = "kernel void k(global int *middle, ulong hidden) {\n"
                         "    int i = get_global_id(0);\n"
                         "    middle[i - 128] += ((global int *)hidden)[i]++;\n"
                         "}";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));

    static int sums[WORDS], terms[WORDS], got[WORDS];
    for (int i = 0; i < WORDS; i++)
        terms[i] = i;
    cl_mem direct = addressed_buffer(CL_MEM_USE_HOST_PTR, sums);
    cl_mem hidden = addressed_buffer(CL_MEM_COPY_HOST_PTR, terms);
    for (cl_uint round = 0; round < 4; round++) {
        cl_uint index = round % count;
        cl_ulong address = address_of(hidden, index);
        queue = new_queue(devices[index], 0);
        CL(set_address(kernel, 0, address_of(direct, index) + 128 * sizeof(int)));
        SET_ARG(kernel, 1, address);
        CL(clSetKernelExecInfo(kernel, DEVICE_POINTERS, sizeof address, &address));
        launch(kernel, WORDS, 0);
        CL(clFinish(queue));
    }
    read_buffer(hidden, sizeof got, got);
    EQUAL(NEW(clEnqueueMapBuffer(queue, direct, CL_TRUE, CL_MAP_READ, 0, sizeof sums, 0, NULL, NULL, &err)), sums);
    for (int i = 0; i < WORDS; i++) {
        EQUAL(got[i], i + 4);
        EQUAL(sums[i], 4 * i + 6);
    }

    const cl_buffer_region region = {256, 4};
    cl_mem part = NEW(clCreateSubBuffer(hidden, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &err));
    EQUAL(address_of(part, 0), address_of(hidden, 0) + 256);
    EXPECT(CL_INVALID_ARG_INDEX, set_address(kernel, 1, 0));
    EXPECT(CL_INVALID_OPERATION, clGetMemObjectInfo(new_buffer(4, got), DEVICE_ADDRESS, 0, NULL, NULL));
    return 0;
}
