/* What an Intel GPU needs special state or memory for, and what depends on softpin.
 * Usage: device_features pinned|relocated */
#include "../../../opencl/support.h"

static const char *source =
    "#define PRIVATE(name, N) kernel void name(global int *out) { int own[N], id = get_global_id(0);"
    "    for (int i = 0; i < N; i += N / 8) own[(i + out[id] + id) % N] = i + id;"
    "    out[id] = own[(N / 2 + out[id] + id) % N] - N / 2; }\n"
    "PRIVATE(in_scratch, 256) PRIVATE(beyond_scratch, 20000) PRIVATE(too_large, 4000000)\n"
    "kernel void whole_local(global int *out, local int *all) {"
    "    int id = get_global_id(0); all[16383 - id] = id; barrier(CLK_LOCAL_MEM_FENCE);"
    "    id = get_global_size(0) - 1 - id; out[id] = all[16383 - id]; }\n"
    "kernel void far(global int *out) { ulong id = get_global_id(0); out[(uint)id] = id - (5UL << 32) + (id >> 32 != 5); }\n"
    "kernel void denormal(global int *out) { int id = get_global_id(0);"
    "    out[id] = as_int(as_float(2 * id + out[id]) * 0.5f); }\n";

enum { MOST_ITEMS = 256, GUARD = 8 };

/* Each item must store its index, and nothing else may change. */
static cl_int run(cl_program program, const char *name, size_t offset, size_t items, size_t local_bytes)
{
    cl_int out[MOST_ITEMS + GUARD] = {0};
    cl_kernel kernel = NEW(clCreateKernel(program, name, &err));
    cl_mem buffer = new_buffer(sizeof out, out);
    SET_ARG(kernel, 0, buffer);
    if (local_bytes)
        CL(clSetKernelArg(kernel, 1, local_bytes, NULL));
    cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &items, &items, 0, NULL, NULL);
    if (status || (status = clFinish(queue)))
        return status;
    read_buffer(buffer, sizeof out, out);
    for (size_t i = 0; i < COUNT(out); i++)
        CHECK(out[i] == (i < items ? i : 0), "%s: element %zu is %d", name, i, out[i]);
    return CL_SUCCESS;
}

/* The oldest buffer comes first in a submission, and the driver may put the first object at 0. */
static void expect_no_buffer_at_null(void)
{
    cl_ulong address = 0;
    cl_mem buffer = NEW(clCreateBuffer(context, 0, sizeof address, NULL, &err));
    CL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof address, &address, 0, NULL, NULL));
    cl_kernel kernel = build_kernel("kernel void k(global ulong *out) { *out = (ulong)out; }", NULL);
    SET_ARG(kernel, 0, buffer);
    for (int turn = 0; turn < 2; turn++) {
        launch(kernel, 1, 1);
        read_buffer(buffer, sizeof address, &address);
        CHECK(address != 0, "a buffer is at NULL");
    }
}

/* The kernel is given only the first of two shared allocations. */
static void follow_stored_pointer(void)
{
    cl_int **holder = clSVMAlloc(context, 0, sizeof *holder, 0), *target = clSVMAlloc(context, 0, sizeof *target, 0);
    CHECK(holder && target, "there is no shared memory");
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, holder, &target, sizeof target, 0, NULL, NULL));
    cl_kernel kernel = build_kernel("kernel void k(global ulong *holder) { *(global int *)*holder = 7; }", NULL);
    CL(clSetKernelArgSVMPointer(kernel, 0, holder));
    launch(kernel, 1, 1);
    CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, target, sizeof *target, 0, NULL, NULL));
    EQUAL(*target, 7);
}

static void expect_variables_refused(void)
{
    const char *text = "global int total; kernel void k(global int *out) { *out = ++total; }";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &text, NULL, &err));
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 1, &device, "-cl-std=CL2.0", NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG), "softpin");
}

int main(int count, char **words)
{
    watchdog();
    open_device();
    CHECK(count == 2, "say how objects get their addresses");
    expect_no_buffer_at_null();
    cl_program program = build(source, NULL);
    CL(run(program, "in_scratch", 0, 50, 0));
    CL(run(program, "beyond_scratch", 0, 20, 0));
    CHECK(run(program, "too_large", 0, 1, 0) != CL_SUCCESS, "16 MB for each item were accepted");
    CL(run(program, "whole_local", 0, INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE), 64 << 10));
    CL(run(program, "far", 5UL << 32, 33, 0));
    CL(run(program, "denormal", 0, 17, 0));

    int is_pinned = !strcmp(words[1], "pinned");
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES) != 0, is_pinned);
    EQUAL(INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE) != 0, is_pinned);
    if (is_pinned)
        follow_stored_pointer();
    else
        expect_variables_refused();
    return 0;
}
