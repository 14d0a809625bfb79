/* Two GPUs share memory, and each fails alone. Usage: two_gpus CASE */
#include "sim.h"

static cl_device_id gpus[2];
static cl_command_queue queues[2];
static cl_kernel kernel;

static cl_int run_on(int gpu, cl_ulong offset)
{
    cl_event event;
    SET_ARG(kernel, 1, offset);
    CL(clEnqueueTask(queues[gpu], kernel, 0, NULL, &event));
    return clWaitForEvents(1, &event);
}

static void share(void)
{
    cl_int *shared = new_shared_memory(sizeof *shared), value;
    CL(clSetKernelArgSVMPointer(kernel, 0, shared));
    for (int turn = 0; turn < 4; turn++)
        CL(run_on(turn % 2, 0));
    EQUAL(*shared, 4);

    static char zeros[1 << 20];
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &err));
    SET_ARG(kernel, 0, buffer);
    for (int turn = 0; turn < 4; turn++)
        CL(run_on(turn % 2, 0));
    CL(clEnqueueReadBuffer(queues[0], buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    EQUAL(value, 4);
}

/* Returns how many copies it takes to move a buffer there and back. The DMA engines make small ones. */
static uint64_t move_buffer(void)
{
    static cl_int words[1 << 12];
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = i;
    cl_mem buffer = new_buffer(sizeof words, words);
    SET_ARG(kernel, 0, buffer);
    CL(run_on(1, 0));
    CL(run_on(0, 0));
    uint64_t carried = RISE("dma_bytes", CL(run_on(1, 0)); CL(run_on(0, 0)));
    CL(clEnqueueReadBuffer(queues[0], buffer, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
    for (size_t i = 0; i < COUNT(words); i++)
        EQUAL(words[i], i ? i : 4);
    return carried / sizeof words;
}

static void linked(void)
{
    EQUAL(move_buffer(), 2);
}

static void unlinked(void)
{
    EQUAL(move_buffer(), 4);
}

/* AMD's runtime reports only the first fault. */
static void faults(void)
{
    const cl_ulong wild = 1ul << 36;
    cl_int *shared = new_shared_memory(sizeof *shared);
    CL(clSetKernelArgSVMPointer(kernel, 0, shared));
    CL(run_on(0, 0));
    CL(run_on(1, 0));
    CHECK(run_on(0, wild) != CL_SUCCESS, "the first GPU's wild store did not fail");
    CL(run_on(1, 0));
    EQUAL(*shared, 3);
    CHECK(run_on(1, wild) != CL_SUCCESS, "the second GPU's wild store did not fail");
    EQUAL(INFO(cl_bool, clGetDeviceInfo, gpus[1], CL_DEVICE_AVAILABLE), CL_FALSE);
}

int main(int count, char **words)
{
    watchdog();
    EQUAL(open_devices(gpus, 2), 2);
    for (int gpu = 0; gpu < 2; gpu++)
        queues[gpu] = new_queue(gpus[gpu], 0);
    kernel = build_for_both("kernel void k(global int *p, ulong offset) { p[offset]++; }");
    RUN_CASE(share);
    RUN_CASE(linked);
    RUN_CASE(unlinked);
    RUN_CASE(faults);
    FAIL("there is no such case");
}
