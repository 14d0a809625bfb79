/* Prints what the GPU claims, among the things that differ between products. Intel's driver is the
 * judge of these. Each is also tried, so that the simulated GPU can refuse it. */
#include "../../../opencl/support.h"

/* The compiler gives a kernel with many live values its narrowest threads, of which a group then needs most. */
static const char *source =
    "kernel void k(global uint *data) {"
    "    uint16 rows[6];"
    "    _Pragma(\"unroll\") for (int i = 0; i < 6; i++) rows[i] = vload16(i, data + get_local_id(0));"
    "    barrier(CLK_GLOBAL_MEM_FENCE);"
    "    _Pragma(\"unroll\") for (int i = 0; i < 6; i++) vstore16(rows[i], 6 * get_local_id(0) + i, data);\n"
    "#ifdef cl_khr_int64_base_atomics\n"
    "    atom_inc((global long *)data + (1 << 14));\n"
    "#endif\n"
    "}";

int main(void)
{
    watchdog();
    open_device();
    size_t most = INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    most = most < 256 ? most : 256;
    const char *extensions = INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
    cl_bitfield svm = INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES);
    printf("execution units: %u\n", INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS));
    printf("largest group, up to 256: %zu\n", most);
    printf("double: %d\n", strstr(extensions, "cl_khr_fp64") != NULL);
    printf("64-bit atomics: %d\n", strstr(extensions, "cl_khr_int64_base_atomics") != NULL);
    printf("fine-grained sharing: %d\n", (svm & CL_DEVICE_SVM_FINE_GRAIN_BUFFER) != 0);

    cl_kernel kernel = build_kernel(source, NULL);
    cl_mem buffer = NEW(clCreateBuffer(context, 0, 1 << 18, NULL, &err));
    SET_ARG(kernel, 0, buffer);
    launch(kernel, most, most);
    CL(clFinish(queue));
    return 0;
}
