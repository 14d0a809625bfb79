/* Launches three small kernels and waits for each, so that their state can be traced: a plain one
 * with a group that ends inside a thread, one with local memory and a barrier, and one with
 * scratch memory. */
#include "../../../opencl/support.h"

static const char *source =
    "kernel void plain(global int *p) { p[get_global_id(0)] += get_local_id(1); }\n"
    "kernel void shared(global int *p) {\n"
    "    local int slots[500];\n"
    "    slots[get_local_id(0)] = p[get_global_id(0)];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    p[get_global_id(0)] = slots[24 - get_local_id(0)] + slots[p[1000] & 255];\n"
    "}\n"
    "kernel void scratch(global int *p) {\n"
    "    int own[128];\n"
    "    for (int i = 0; i < 128; i++) own[p[i] & 127] = i + get_global_id(0);\n"
    "    p[get_global_id(0)] = own[p[1000] & 127];\n"
    "}\n";

int main(void)
{
    watchdog();
    open_device();
    cl_program program = build(source, NULL);
    cl_mem buffer = NEW(clCreateBuffer(context, 0, 4096, NULL, &err));
    const char *names[] = {"plain", "shared", "scratch"};
    size_t global[] = {75, 4, 1}, local[] = {25, 2, 1};
    for (size_t i = 0; i < COUNT(names); i++) {
        cl_kernel kernel = NEW(clCreateKernel(program, names[i], &err));
        SET_ARG(kernel, 0, buffer);
        CL(clEnqueueNDRangeKernel(queue, kernel, 3, NULL, global, local, 0, NULL, NULL));
        CL(clFinish(queue));
    }
    return 0;
}
