/* OpenCL goes on beside another user of CUDA, even as its kernel turns hot. First that user's kernel
 * waits for the host, so loading a specialisation would hold up every call. Then it captures a graph,
 * which must stay whole. */
#include "gpu.h"
#include <dlfcn.h>
#include <time.h>

#define ITEMS scaled(1 << 24, 1 << 11)
enum { NON_BLOCKING = 1, INPUT_PTX = 1, CAPTURE_GLOBAL = 0 };

static const char waiter_ptx[] =
    ".version 7.8\n.target sm_60\n.address_size 64\n"
    ".visible .entry waiter(.param .u64 flag) {\n"
    "  .reg .u64 %rd<1>; .reg .u32 %r<1>; .reg .pred %p<1>;\n"
    "  ld.param.u64 %rd0, [flag];\n"
    "again:\n"
    "  ld.volatile.u32 %r0, [%rd0];\n"
    "  setp.eq.u32 %p0, %r0, 0;\n"
    "  @%p0 bra again;\n"
    "  ret;\n}\n";

static void *driver, *waiter, *stream;
static volatile cl_int *flag;
#define CUDA(name, ...) (step = #name, EQUAL(((int (*)())dlsym(driver, #name))(__VA_ARGS__), 0))

static void start_cuda(void)
{
    void *primary, *linker, *image, *module;
    size_t size;
    CUDA(cuDevicePrimaryCtxRetain, &primary, 0);
    CUDA(cuCtxPushCurrent_v2, primary);
    CUDA(cuLinkCreate_v2, 0, NULL, NULL, &linker);
    CUDA(cuLinkAddData_v2, linker, INPUT_PTX, waiter_ptx, sizeof waiter_ptx, "waiter", 0, NULL, NULL);
    CUDA(cuLinkComplete, linker, &image, &size);
    CUDA(cuModuleLoadData, &module, image);
    CUDA(cuModuleGetFunction, &waiter, module, "waiter");
    CUDA(cuStreamCreate, &stream, NON_BLOCKING);
}

static void launch_waiter(void)
{
    struct {
        unsigned blocks[3], threads[3], shared_bytes;
        void *stream, *attributes;
        unsigned attribute_count;
    } config = {{1, 1, 1}, {1, 1, 1}, 0, stream};
    CUDA(cuLaunchKernelEx, &config, waiter, (void *[]){&flag}, NULL);
}

static cl_kernel new_worker(void)
{
    return build_kernel("kernel void k(global int *p) { p[get_global_id(0)] += 1; }", "");
}

static void make_hot(cl_kernel worker)
{
    cl_mem counts = new_buffer(ITEMS * sizeof(cl_int), calloc(ITEMS, sizeof(cl_int)));
    SET_ARG(worker, 0, counts);
    cl_int launches = 0, count = 0;
    for (time_t start = time(NULL); time(NULL) - start < 3; launches++) {
        launch(worker, ITEMS, 0);
        read_buffer(counts, sizeof count, &count);
    }
    EQUAL(count, launches);
}

int main(void)
{
    open_gpu_and_cpu();
    driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver)
        SKIP("this machine has no NVIDIA driver");
    open_device();
    cl_kernel workers[] = {new_worker(), new_worker()};
    flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);
    start_cuda();

    launch_waiter();
    make_hot(workers[0]);
    *flag = 1;
    CUDA(cuStreamSynchronize, stream);

    /* The stand-in driver has no graphs. */
    if (!getenv("GANTRY_SIM")) {
        void *graph;
        CUDA(cuStreamBeginCapture_v2, stream, CAPTURE_GLOBAL);
        launch_waiter();
        make_hot(workers[1]);
        CUDA(cuStreamEndCapture, stream, &graph);
    }
    return 0;
}
