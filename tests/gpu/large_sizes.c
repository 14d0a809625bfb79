/* Buffers beyond 4 GiB, grids beyond CUDA's limits, and staged copies of odd sizes. */
#include "gpu.h"

static void buffer_beyond_4_gib(void) {
    size_t size = 5ul << 30, probes[] = {0, (1ul << 32) - 1, 1ul << 32, size - 1};
    if (device_number(CL_DEVICE_MAX_MEM_ALLOC_SIZE) < size) {
        puts("this GPU has too little memory for a 5 GiB buffer");
        exit(SKIPPED);
    }
    cl_kernel kernel = build_for_both(
        "kernel void k(global uchar *out) { size_t i = get_global_id(0); out[i] = i % 251; }");
    cl_mem buffer = NEW(clCreateBuffer(context, 0, size, NULL, &err));
    SET_ARG(kernel, 0, buffer);
    for (size_t group = 256; group >= 2; group /= 128) { /* 2 gives more than 2^31 groups */
        cl_uchar byte = 255;
        CL(clEnqueueFillBuffer(queue, buffer, &byte, 1, 0, size, 0, NULL, NULL));
        launch(kernel, size, group);
        for (size_t i = 0; i < COUNT(probes); i++) {
            CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, probes[i], 1, &byte, 0, NULL, NULL));
            CHECK(byte == probes[i] % 251, "byte %zu is %d", probes[i], byte);
        }
    }
    CL(clReleaseMemObject(buffer));
}

static void more_than_65535_groups_deep(void) {
    enum { DEPTH = 150000 };
    static cl_uint seen[DEPTH];
    cl_kernel kernel = build_for_both(
        "kernel void k(global uint *out, uint axis) {"
        "    out[get_group_id(axis)] = get_global_id(axis) + get_num_groups(axis);"
        "}");
    for (cl_uint axis = 1; axis < 3; axis++) {
        size_t offset[] = {0, 9, 9}, global[] = {1, 1, 1}, local[] = {1, 1, 1};
        global[axis] = DEPTH;
        cl_mem buffer = new_buffer(sizeof seen, memset(seen, 0, sizeof seen));
        SET_ARG(kernel, 0, buffer);
        SET_ARG(kernel, 1, axis);
        CL(clEnqueueNDRangeKernel(queue, kernel, 3, offset, global, local, 0, NULL, NULL));
        read_buffer(buffer, sizeof seen, seen);
        for (cl_uint i = 0; i < DEPTH; i++)
            CHECK(seen[i] == i + 9 + DEPTH, "group %u of axis %u wrote %u", i, axis, seen[i]);
    }
}

static void buffer_follows_the_work(void) {
    size_t size = (37 << 20) + 12345, one_less = size - 1;
    cl_uchar *data = malloc(size);
    for (size_t i = 0; i < size; i++)
        data[i] = i % 239;
    cl_kernel kernel = build_for_both("kernel void k(global uchar *x) { x[get_global_id(0)]++; }");
    cl_mem buffer = NEW(clCreateBuffer(context, 0, size, NULL, &err));
    cl_event last;
    SET_ARG(kernel, 0, buffer);
    CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, one_less, data + 1, 0, NULL, &last));
    for (int turn = 0; turn < 5; turn++) {
        cl_event earlier = last;
        cl_command_queue chosen = turn % 2 ? cpu_queue : queue;
        CL(clEnqueueNDRangeKernel(chosen, kernel, 1, NULL, &one_less, NULL, 1, &earlier, &last));
    }
    CL(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, one_less, data, 0, NULL, NULL));
    CL(clFinish(queue));
    for (size_t i = 0; i < one_less; i++)
        CHECK(data[i] == (i + 1) % 239 + 5, "byte %zu is %d", i, data[i]);
}

int main(void) {
    open_gpu_and_cpu();
    buffer_follows_the_work();
    more_than_65535_groups_deep();
    buffer_beyond_4_gib();
    return 0;
}
