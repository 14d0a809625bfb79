/* Each kernel file gives the same bits on the GPU as on the cpu, optimised and not.
 * Usage: kernels_agree [--only-load] FILE...
 * With --only-load, for a GPU that cannot run code, each is only built and loaded. */
#include "../gpu/gpu.h"

/* A group is one and a half waves. */
enum { GROUP = 96, ITEMS = 2 * GROUP };

static int only_loads;

static void run(cl_command_queue on, cl_kernel kernel, cl_uint *data)
{
    for (cl_uint i = 0; i < ITEMS; i++)
        data[i] = i * 2654435761u ^ i >> 2;
    cl_mem buffer = new_buffer(ITEMS * sizeof *data, data);
    SET_ARG(kernel, 0, buffer);
    CL(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){ITEMS}, &(size_t){GROUP}, 0, NULL, NULL));
    CL(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, ITEMS * sizeof *data, data, 0, NULL, NULL));
    CL(clReleaseMemObject(buffer));
}

static void compare(const char *path, const char *options)
{
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    CHECK(file, "cannot read %s", path);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);

    cl_program program = NEW(clCreateProgramWithSource(context, 1, &(const char *){text}, NULL, &err));
    char all_options[100];
    int has_double = INFO(cl_device_fp_config, clGetDeviceInfo, device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    snprintf(all_options, sizeof all_options, "%s %s", options, has_double ? "-DGPU_HAS_DOUBLE" : "");
    CL(clBuildProgram(program, 0, NULL, all_options, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    if (only_loads)
        return;
    cl_uint got[ITEMS], want[ITEMS];
    run(cpu_queue, kernel, want);
    run(queue, kernel, got);
    for (int i = 0; i < ITEMS; i++)
        CHECK(got[i] == want[i], "%s with '%s': item %d is %#x on the GPU and %#x on the cpu", path,
              options, i, got[i], want[i]);
}

int main(int count, char **paths)
{
    open_gpu_and_cpu();
    only_loads = count > 1 && !strcmp(paths[1], "--only-load");
    CHECK(count > 1 + only_loads, "no kernel is named");
    for (int i = 1 + only_loads; i < count; i++) {
        watchdog();
        compare(paths[i], "-cl-std=CL3.0");
        compare(paths[i], "-cl-std=CL3.0 -cl-opt-disable");
    }
    return 0;
}
