/* Buffers and shared virtual memory in a context of two GPUs and the cpu. */
#include "gpu.h"

enum { WORDS = 4096, STEPS = 100 };

static cl_command_queue queues[3];
static cl_kernel mix;

/* Has random devices change the words in turn. Nothing blocks until the end. */
static void mix_everywhere(cl_uint *model)
{
    cl_event last = NULL;
    for (cl_uint number = 0; number < STEPS; number++) {
        cl_command_queue on = queues[random_below(COUNT(queues))];
        size_t start = random_below(WORDS - 64), count = 64;
        cl_event before = last;
        SET_ARG(mix, 1, number);
        CL(clEnqueueNDRangeKernel(on, mix, 1, &start, &count, NULL, before != NULL, before ? &before : NULL, &last));
        CL(clFlush(on));
        for (size_t i = start; i < start + count; i++)
            model[i] = model[i] * 31 + number;
    }
    CL(clWaitForEvents(1, &last));
}

int main(void)
{
    static cl_uint model[WORDS], words[WORDS];
    open_gpu_and_cpu();
    cl_platform_id platform = INFO(cl_platform_id, clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    cl_device_id devices[3] = {NULL, NULL, cpu};
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 2, devices, NULL));
    if (!devices[1])
        SKIP("this machine has one GPU");
    context = NEW(clCreateContext(NULL, 3, devices, NULL, NULL, &err));
    for (int i = 0; i < 3; i++)
        queues[i] = new_queue(devices[i], 0);
    queue = queues[0];
    mix = build_for_both("kernel void k(global uint *p, uint n) { p[get_global_id(0)] = p[get_global_id(0)] * 31 + n; }");

    cl_mem buffer = new_buffer(sizeof model, model);
    SET_ARG(mix, 0, buffer);
    mix_everywhere(model);
    read_buffer(buffer, sizeof words, words);
    CHECK(memcmp(words, model, sizeof model) == 0, "the buffer is wrong");

    const cl_svm_mem_flags grains[] = {0, CL_MEM_SVM_FINE_GRAIN_BUFFER};
    for (size_t i = 0; i < COUNT(grains); i++) {
        cl_uint *shared = clSVMAlloc(context, grains[i], sizeof model, 0);
        CHECK(shared, "the GPUs cannot share memory");
        CL(clEnqueueSVMMemcpy(queues[1], CL_TRUE, shared, model, sizeof model, 0, NULL, NULL));
        CL(clSetKernelArgSVMPointer(mix, 0, shared));
        mix_everywhere(model);
        CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, shared, sizeof model, 0, NULL, NULL));
        CHECK(memcmp(shared, model, sizeof model) == 0, "the shared memory is wrong");
        CL(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
        clSVMFree(context, shared);
    }
    return 0;
}
