/* Pinned memory goes straight to the DMA engine, and coarse-grained shared memory stays on the GPU.
 * The stand-in's counters show which way the bytes went. */
#include "../../../opencl/support.h"
#include <dlfcn.h>

enum { SIZE = 4 << 20 };

static uint64_t count(const char *name)
{
    uint64_t (*ask)(const char *) = dlsym(RTLD_DEFAULT, "gantry_sim_count");
    CHECK(ask, "the stand-in is not loaded");
    return ask(name);
}

/* How far a counter moves during a call. */
#define COUNTED(name, call) ({ uint64_t before_ = count(name); CL(call); CL(clFinish(queue)); count(name) - before_; })

static void await_count(const char *name, uint64_t wanted)
{
    for (int ms = 0; count(name) < wanted && ms < PROMPTLY * 1000; ms++)
        usleep(1000);
    EQUAL(count(name), wanted);
}

static void *map(cl_mem buffer, cl_map_flags flags)
{
    return NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, SIZE, 0, NULL, NULL, &err));
}

int main(void)
{
    watchdog();
    open_device();
    cl_mem target = NEW(clCreateBuffer(context, 0, SIZE, NULL, &err));
    cl_mem pinned = NEW(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, SIZE, NULL, &err));
    char *host = map(pinned, CL_MAP_WRITE_INVALIDATE_REGION);
    EQUAL(COUNTED("registered_bytes", clEnqueueWriteBuffer(queue, target, CL_FALSE, 0, SIZE, host, 0, NULL, NULL)), SIZE);
    EQUAL(COUNTED("registered_bytes", clEnqueueReadBuffer(queue, target, CL_FALSE, 0, 100, host + 1, 0, NULL, NULL)), 100);
    EQUAL(COUNTED("registered_bytes", clEnqueueUnmapMemObject(queue, pinned, host, 0, NULL, NULL)), SIZE);
    CL(clReleaseMemObject(pinned));
    await_count("unregistrations", 1);

    /* Other buffers are pinned only once that pays. */
    for (int maps = 1; maps <= 4; maps++) {
        CL(clEnqueueUnmapMemObject(queue, target, map(target, CL_MAP_READ), 0, NULL, NULL));
        EQUAL(count("registrations"), maps < 4 ? 1 : 2);
    }

    char *coarse = clSVMAlloc(context, 0, SIZE, 0);
    EQUAL(COUNTED("device_bytes", clEnqueueSVMMemcpy(queue, CL_TRUE, coarse, coarse + 5000, 5000, 0, NULL, NULL)), 5000);
    EQUAL(COUNTED("pinned_bytes", clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, coarse, 300, 0, NULL, NULL)), 300);
    EQUAL(COUNTED("pinned_bytes", clEnqueueSVMUnmap(queue, coarse, 0, NULL, NULL)), 0);
    uint64_t frees = count("frees");
    clSVMFree(context, coarse);
    await_count("frees", frees + 1);

    char small[64];
    EQUAL(COUNTED("blocking_copies", clEnqueueReadBuffer(queue, target, CL_FALSE, 0, 64, small, 0, NULL, NULL)), 0);
    EQUAL(count("stalls_behind_work"), 0);
    return 0;
}
