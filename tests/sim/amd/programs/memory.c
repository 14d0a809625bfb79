/* Bytes take the shortest way to each kind of GPU. Usage: memory CASE */
#include "sim.h"

enum { BYTES = 3 << 20, WORDS = BYTES / 4, STRIDE = 4096 };

static cl_kernel kernel;

/* Fills a buffer through a map, lets a kernel change some words, and checks them all. */
static void round_trip(cl_mem buffer, cl_uint seed)
{
    cl_uint *words = NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, &err));
    for (cl_uint i = 0; i < WORDS; i++)
        words[i] = seed + i;
    CL(clEnqueueUnmapMemObject(queue, buffer, words, 0, NULL, NULL));
    SET_ARG(kernel, 0, buffer);
    launch(kernel, WORDS / STRIDE, 0);
    words = NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, &err));
    for (cl_uint i = 0; i < WORDS; i++)
        EQUAL(words[i], seed + i + (i % STRIDE == 0));
    CL(clEnqueueUnmapMemObject(queue, buffer, words, 0, NULL, NULL));
}

static cl_mem new_empty_buffer(cl_mem_flags flags, size_t size, void *host)
{
    return NEW(clCreateBuffer(context, flags, size, host, &err));
}

/* The DMA engine makes every copy, and reaches a pinned buffer directly. */
static void pinned(void)
{
    cl_mem plain = new_empty_buffer(0, BYTES, NULL);
    CHECK(RISE("dma_bytes", round_trip(plain, 1)) >= 2 * BYTES, "the DMA engine did not copy");
    for (int round = 0; round < 2; round++) {
        cl_mem buffer = new_empty_buffer(CL_MEM_ALLOC_HOST_PTR, BYTES, NULL);
        CHECK(RISE("locked_bytes", round_trip(buffer, round)) >= 2 * BYTES, "a pinned buffer was staged");
        CL(clReleaseMemObject(buffer));
    }

    /* The application's memory is pinned once it has been copied often, unless it is shared memory. */
    cl_uint *shared = new_shared_memory(BYTES);
    void *hosts[] = {(char *)malloc(BYTES + 12) + 12, shared};
    for (int i = 0; i < 2; i++) {
        cl_mem buffer = new_empty_buffer(CL_MEM_USE_HOST_PTR, BYTES, hosts[i]);
        uint64_t direct = RISE("locked_bytes", for (int round = 0; round < 4; round++) round_trip(buffer, round));
        EQUAL(direct > 0, hosts[i] != shared);
        CL(clFinish(queue));
        CL(clReleaseMemObject(buffer));
    }
    shared[0] = 7;
    CL(clSetKernelArgSVMPointer(kernel, 0, shared));
    launch(kernel, 1, 0);
    CL(clFinish(queue));
    EQUAL(shared[0], 8);
}

/* An APU has more than its carve-out of 128 MiB, and nothing is staged. */
static void apu(void)
{
    EQUAL(device_number(CL_DEVICE_GLOBAL_MEM_SIZE) >> 20, 2048);
    round_trip(new_empty_buffer(0, 160 << 20, NULL), 1);
    cl_mem buffer = new_empty_buffer(0, BYTES, NULL);
    round_trip(buffer, 2);
    EQUAL(RISE("dma_bytes", round_trip(buffer, 3)), 0);
}

/* Coarse-grained SVM lies on the GPU. Together these allocations exceed its memory. */
static void mirrored(void)
{
    for (cl_uint round = 0; round < 6; round++) {
        cl_uint *words = clSVMAlloc(context, CL_MEM_READ_WRITE, 300 << 20, 0);
        CHECK(words, "there is no memory in round %u", round);
        CL(clSetKernelArgSVMPointer(kernel, 0, words));
        /* Often enough for other memory to be pinned. */
        for (cl_uint turn = 0; turn < 4; turn++) {
            CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, words, BYTES, 0, NULL, NULL));
            CHECK(turn == 0 || words[0] == turn, "the kernel's result is %u", words[0]);
            words[0] = turn;
            CL(clEnqueueSVMUnmap(queue, words, 0, NULL, NULL));
            launch(kernel, 1, 0);
            CL(clFinish(queue));
            EQUAL(words[0], turn);
        }
        clSVMFree(context, words);
    }
    CHECK(!clSVMAlloc(context, CL_MEM_READ_WRITE, 1 << 30, 0), "all of the memory was free");
}

/* The simulator fails the DMA engine's copies of 777 bytes. */
static void failed_copy(void)
{
    char bytes[777];
    cl_mem buffer = new_empty_buffer(0, BYTES, NULL);
    SET_ARG(kernel, 0, buffer);
    launch(kernel, 1, 0);
    CL(clFinish(queue));
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof bytes, bytes, 0, NULL, NULL), "the read did not fail");
    CHECK(!device_number(CL_DEVICE_AVAILABLE), "the GPU is still available");
}

int main(int count, char **words)
{
    watchdog();
    open_device();
    kernel = build_kernel("kernel void k(global uint *p) { p[4096 * get_global_id(0)]++; }", "");
    RUN_CASE(pinned);
    RUN_CASE(apu);
    RUN_CASE(mirrored);
    RUN_CASE(failed_copy);
    FAIL("there is no such case");
}
