/* For the tests that need a GPU. They see the first GPU and the cpu, in one context. */
#include "../opencl/support.h"

static cl_device_id cpu;
static cl_command_queue cpu_queue;

/* A GPU plugin that is named stays chosen, since another may be able to drive the same GPU. */
static inline void add_cpu_to_devices(void) {
    char both[64], *named = getenv("GANTRY_DEVICES");
    if (named && !strpbrk(named, ":,") && strcmp(named, "cpu")) {
        snprintf(both, sizeof both, "%s,cpu", named);
        setenv("GANTRY_DEVICES", both, 1);
    } else if (!named || !strstr(named, ",cpu")) {
        unsetenv("GANTRY_DEVICES");
    }
}

static inline void open_gpu_and_cpu(void) {
    cl_platform_id platform;
    add_cpu_to_devices();
    CL(clGetPlatformIDs(1, &platform, NULL));
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL) == CL_DEVICE_NOT_FOUND) {
        puts("this machine has no GPU");
        exit(SKIPPED);
    }
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &cpu, NULL));
    context = NEW(clCreateContext(NULL, 2, (cl_device_id[]){device, cpu}, NULL, NULL, &err));
    queue = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    cpu_queue = NEW(clCreateCommandQueueWithProperties(context, cpu, NULL, &err));
    watchdog();
}

static inline cl_kernel build_for_both(const char *source) {
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    return NEW(clCreateKernel(program, "k", &err));
}

static inline cl_ulong device_number(cl_device_info name) {
    cl_ulong value = 0;
    CL(clGetDeviceInfo(device, name, sizeof value, &value, NULL));
    return value;
}
