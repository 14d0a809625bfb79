/* A library may compute in its constructor. `dlopen` holds the dynamic loader's lock meanwhile, so
 * the runtime's threads must not need that lock. This file is both the library and the program. */
#include "guest.h"
#include <dlfcn.h>

#ifdef LIBRARY
static void CL_CALLBACK set_flag(cl_event event, cl_int status, void *flag) { *(atomic_int *)flag = 1; }

__attribute__((constructor)) static void compute(void)
{
    static cl_int data[1 << 16];
    static atomic_int has_ended;
    open_device();
    cl_kernel kernel = build_kernel(
        "kernel void k(global int *out) {\n"
        "    local int shared;\n"
        "    if (get_local_id(0) == 0) shared = 9;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[get_global_id(0)] = shared;\n"
        "}\n", NULL);
    cl_mem out = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof data, data, &err));
    cl_event ended;
    SET_ARG(kernel, 0, out);
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){COUNT(data)}, NULL, 0, NULL, &ended));
    CL(clSetEventCallback(ended, CL_COMPLETE, set_flag, &has_ended));
    /* This thread does not wait in the runtime, so the runtime's own have to do everything. */
    CHECK(await_flag(&has_ended), "the kernel or its callback did not run");
    EQUAL(data[COUNT(data) - 1], 9);
}
#else
int main(int argc, char **argv)
{
    char *library;
    watchdog();
    CHECK(asprintf(&library, "%s.so", argv[0]) > 0 && dlopen(library, RTLD_NOW), "%s", dlerror());
    return 0;
}
#endif
