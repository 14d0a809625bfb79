/* While one kernel waits for the host, another queue goes on, even as its kernel turns hot and
 * memory is released. The driver waits for running kernels when it loads code or frees memory. */
#include "gpu.h"
#include <time.h>

#define ITEMS scaled(1 << 24, 1 << 11)

static volatile cl_int *flag;
static atomic_int is_finished, was_rescued;

static void *rescue(void *unused)
{
    for (int ms = 0; !is_finished && ms < 2 * PROMPTLY * 1000; ms++)
        usleep(1000);
    was_rescued = !is_finished;
    *flag = 1;
    return unused;
}

int main(void)
{
    open_gpu_and_cpu();
    open_device();
    char *scratch = enter_scratch();
    cl_kernel waiter = build_kernel("kernel void k(volatile global int *flag) { while (!*flag) {} }", "");
    cl_kernel worker = build_kernel("kernel void k(global int *p) { p[get_global_id(0)] += 1; }", "");
    cl_mem counts = NEW(clCreateBuffer(context, 0, ITEMS * sizeof(cl_int), NULL, &err));
    CL(clEnqueueFillBuffer(queue, counts, "", 1, 0, ITEMS * sizeof(cl_int), 0, NULL, NULL));
    SET_ARG(worker, 0, counts);
    launch(worker, ITEMS, 0);
    CL(clFinish(queue));

    cl_mem too_large_to_pool[2];
    for (int i = 0; i < 2; i++) {
        too_large_to_pool[i] = NEW(clCreateBuffer(context, 0, (1ul << 30) + 4096, NULL, &err));
        CL(clEnqueueFillBuffer(queue, too_large_to_pool[i], "", 1, 0, 1, 0, NULL, NULL));
    }
    CL(clFinish(queue));

    flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);
    *flag = 0;
    CL(clSetKernelArgSVMPointer(waiter, 0, (void *)flag));
    cl_command_queue other = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    CL(clReleaseMemObject(too_large_to_pool[0]));
    CL(clEnqueueNDRangeKernel(other, waiter, 1, NULL, (size_t[]){1}, NULL, 0, NULL, NULL));
    CL(clFlush(other));
    pthread_t rescuer;
    pthread_create(&rescuer, NULL, rescue, NULL);

    cl_int launches = 1, count;
    for (time_t start = time(NULL); time(NULL) - start < 3; launches++) {
        launch(worker, ITEMS, 0);
        read_buffer(counts, sizeof count, &count);
        if (launches == 100)
            CL(clReleaseMemObject(too_large_to_pool[1]));
    }
    is_finished = 1;
    pthread_join(rescuer, NULL);
    CHECK(!was_rescued, "the queue stood still after %d launches", launches);
    CHECK(count == launches, "%d of %d launches ran", count, launches);
    CL(clFinish(other));
    remove_scratch(scratch);
    return 0;
}
