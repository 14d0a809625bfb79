// Times sequences of small kernels, from the first enqueue to the end of clFinish. A platform with
// cl_khr_command_buffer 0.9.8 runs each as a command buffer, and any other as plain launches.
// Prints "name seconds" lines, and fails on a wrong result.
#define TIME_LIMIT 120
#include "../opencl/command_buffers.h"
#include <time.h>

enum { SAMPLES = 201, WORDS = 1 << 16 };

static const struct {
    const char *name;
    int launches;
    size_t items;
    int updated;  // launches that get a new argument before each run
} ROWS[] = {
    {"100_kernels", 100, 1024, 0},
    {"100_kernels_1_updated", 100, 1024, 1},
    {"100_kernels_all_updated", 100, 1024, 100},
    {"100_kernels_65536_items", 100, WORDS, 0},
    {"10_kernels", 10, 1024, 0},
    {"1000_kernels", 1000, 1024, 0},
};

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int can_record(void) {
    cl_name_version listed[256] = {0};
    clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof listed, listed, NULL);
    for (size_t i = 0; i < COUNT(listed); i++)
        if (!strcmp(listed[i].name, "cl_khr_command_buffer")) return listed[i].version == CL_MAKE_VERSION(0, 9, 8);
    return 0;
}

// Each launch reads what the one before it has written. The two kernels take turns.
static double measure(int launches, size_t items, int updated) {
    static cl_uint zeros[WORDS];
    cl_program program = build("kernel void k(global uint *to, global const uint *from, uint more) {"
                               "  size_t i = get_global_id(0); to[i] = from[i] + more; }", NULL);
    cl_mem buffers[] = {new_buffer(sizeof zeros, zeros), new_buffer(sizeof zeros, zeros)};
    cl_kernel kernels[2];
    for (int k = 0; k < 2; k++) {
        kernels[k] = NEW(clCreateKernel(program, "k", &err));
        SET_ARG(kernels[k], 0, buffers[!k]);
        SET_ARG(kernels[k], 1, buffers[k]);
        SET_ARG(kernels[k], 2, (cl_uint){1});
    }
    cl_uint more = 1, expected = 0, types[launches];
    NewArgument argument = {2, sizeof more, &more};
    Update updates[launches];
    const Update *pointers[launches];
    CommandBuffer recording = can_record() ? new_command_buffer(queue) : NULL;
    for (int i = 0; recording && i < launches; i++) {
        MutableCommand command = record_launch(recording, kernels[i % 2], items);
        updates[i] = (Update){.command = command, .argument_count = 1, .arguments = &argument};
        pointers[i] = &updates[i];
        types[i] = 0;
    }
    if (recording) CL(finalize_command_buffer(recording));

    double samples[SAMPLES], warm_at = now() + 0.7;
    for (int taken = 0; taken < SAMPLES; more++) {
        double start = now();
        if (recording) {
            if (updated) CL(update_commands(recording, updated, types, pointers));
            replay(recording);
        }
        for (int i = 0; !recording && i < launches; i++) {
            if (updated && i < updated + 2) SET_ARG(kernels[i % 2], 2, (cl_uint){i < updated ? more : 1});
            launch(kernels[i % 2], items, 0);
        }
        CL(clFinish(queue));
        if (start > warm_at) samples[taken++] = now() - start;
        expected += updated * more + launches - updated;
    }
    cl_uint last;
    CL(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 4 * (items - 1), 4, &last, 0, NULL, NULL));
    EQUAL(last, expected);
    if (recording) CL(release_command_buffer(recording));
    qsort(samples, SAMPLES, sizeof *samples, ascending);
    return samples[SAMPLES / 2];
}

int main(void) {
    watchdog();
    cl_platform_id platform;
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, getenv("CLBENCH_GPU") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    context = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    queue = new_queue(device, 0);
    for (size_t row = 0; row < COUNT(ROWS); row++)
        printf("%s %g\n", ROWS[row].name, measure(ROWS[row].launches, ROWS[row].items, ROWS[row].updated));
    return 0;
}
