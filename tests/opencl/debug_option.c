/* -g changes no result, with the optimiser or without it. */
#include "support.h"

enum { ITEMS = 64, GROUP = 32 };

static const char *const source =
    "typedef struct { int first; int4 rest; } Given;\n"
    "void absent(void);\n"
    "__attribute__((noinline, cold)) int twice(int value) { int sum = value + value; return sum; }\n"
    "kernel void k(global int *out, Given given) {\n"
    "    local int tile[32];\n"
    "    int l = get_local_id(0), own[3] = {0, 1, 2}, total = 0;\n"
    "    bool is_off = false;\n"
    "#ifdef WITH_DEAD_CODE\n"
    "    if (is_off) absent();\n"
    "#endif\n"
    "    for (int round = 0; round < 3; round++) {\n"
    "        tile[l] = twice(l) + own[round];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        total += tile[31 - l];\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "#if defined WITH_SUB_GROUPS && defined __opencl_c_subgroups\n"
    "    total += sub_group_reduce_add(2) - 2 * get_sub_group_size();\n"
    "#endif\n"
    "    out[get_global_id(0)] = total + given.first + given.rest.w;\n"
    "}\n";

static void check(const char *options)
{
    struct { cl_int first; cl_int4 rest; } given = {100, {{0, 0, 0, 1000}}};
    cl_int out[ITEMS] = {0};
    cl_kernel kernel = build_kernel(source, options);
    cl_mem buffer = new_buffer(sizeof out, out);
    SET_ARG(kernel, 0, buffer);
    SET_ARG(kernel, 1, given);
    launch(kernel, ITEMS, GROUP);
    read_buffer(buffer, sizeof out, out);
    for (int i = 0; i < ITEMS; i++)
        CHECK(out[i] == 6 * (31 - i % GROUP) + 1103, "with %s, out[%d] is %d", options, i, out[i]);
    CL(clReleaseMemObject(buffer));
    CL(clReleaseKernel(kernel));
}

int main(void)
{
    watchdog();
    open_device();
    check("-g -cl-std=CL3.0 -DWITH_SUB_GROUPS");
    check("-g -cl-opt-disable");
    check("-g -cl-opt-disable -DWITH_DEAD_CODE");
    check("-g -cl-opt-disable -cl-std=CL3.0 -DWITH_SUB_GROUPS");
    return 0;
}
