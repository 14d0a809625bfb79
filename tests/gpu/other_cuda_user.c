/* A kernel of another user of CUDA waits for the host. OpenCL goes on meanwhile, even as its kernel
 * turns hot: loading a specialisation would hold up every call. */
#include "gpu.h"
#include <dlfcn.h>
#include <time.h>

enum { ITEMS = 1 << 24, NON_BLOCKING = 1 };

static const char waiter_ptx[] =
    ".version 7.8\n.target sm_60\n.address_size 64\n"
    ".visible .entry waiter(.param .u64 flag) {\n"
    "  .reg .u64 address; .reg .u32 value; .reg .pred is_clear;\n"
    "  ld.param.u64 address, [flag];\n"
    "again:\n"
    "  ld.volatile.u32 value, [address];\n"
    "  setp.eq.u32 is_clear, value, 0;\n"
    "  @is_clear bra again;\n"
    "  ret;\n}\n";

static void *driver;
#define CUDA(name, ...) (step = #name, EQUAL(((int (*)())dlsym(driver, #name))(__VA_ARGS__), 0))

int main(void)
{
    open_gpu_and_cpu();
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver || !dlsym(driver, "cuCtxRecordEvent"))
        SKIP("this machine has no NVIDIA driver of CUDA 12.5 or later");
    open_device();
    cl_kernel worker = build_kernel("kernel void k(global int *p) { p[get_global_id(0)] += 1; }", "");
    cl_mem counts = new_buffer(ITEMS * sizeof(cl_int), calloc(ITEMS, sizeof(cl_int)));
    SET_ARG(worker, 0, counts);
    volatile cl_int *flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);

    void *primary, *module, *waiter, *stream;
    CUDA(cuDevicePrimaryCtxRetain, &primary, 0);
    CUDA(cuCtxSetCurrent, primary);
    CUDA(cuModuleLoadData, &module, waiter_ptx);
    CUDA(cuModuleGetFunction, &waiter, module, "waiter");
    CUDA(cuStreamCreate, &stream, NON_BLOCKING);
    CUDA(cuLaunchKernel, waiter, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&flag}, NULL);

    cl_int launches = 0, count = 0;
    for (time_t start = time(NULL); time(NULL) - start < 3; launches++) {
        launch(worker, ITEMS, 0);
        read_buffer(counts, sizeof count, &count);
    }
    EQUAL(count, launches);
    *flag = 1;
    CUDA(cuStreamSynchronize, stream);
    return 0;
}
