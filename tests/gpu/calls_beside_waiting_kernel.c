/* While one kernel waits for the host, no call that the host makes may wait for that kernel: not a
 * build, a release, a copy or a launch behind it, nor the migration of another buffer. */
#include "gpu.h"

enum { LARGE = 3 << 20, LAUNCHES = 3000 };

/* It adds 5 to its argument. */
#define TABLE_KERNEL(size) \
    "kernel void k(global int *out) { const int n = " #size "; int table[" #size "];" \
    "  for (int i = 0; i < n; i++) table[(i + *out) % n] = i;" \
    "  *out += table[(*out + 5) % n]; }"

static volatile cl_int *flag;
static atomic_int is_finished, was_rescued;
static const char *volatile stuck_at;

static void *rescue(void *unused)
{
    for (int ms = 0; !is_finished && ms < 4 * PROMPTLY * 1000; ms++)
        usleep(1000);
    stuck_at = step;
    was_rescued = !is_finished;
    *flag = 1;
    return unused;
}

int main(void)
{
    static cl_int sent[LARGE / 4] = {7}, received[LARGE / 4];
    open_gpu_and_cpu();
    open_device();
    cl_kernel waiter = build_kernel("kernel void k(volatile global int *flag) { while (!*flag) {} }", "");
    cl_kernel spent = build_kernel("kernel void k(global int *out) { *out = 1; }", "");
    cl_kernel adder = build_kernel("kernel void k(global int *out) { *out += 2; }", "");
    /* It needs a larger stack than any kernel that has run. */
    cl_kernel deep = build_kernel(TABLE_KERNEL(400), "");
    cl_kernel filter = build_kernel("kernel void k(global int *out, image2d_t in) { const sampler_t linear = CLK_FILTER_LINEAR;"
                                    "  *out = 2 * read_imagef(in, linear, (float2)(1, 0.5f)).x; }", "");
    EQUAL(run_for_int(spent) + run_for_int(adder), 3);
    cl_mem pinned = NEW(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, LARGE, NULL, &err));
    void *mapped = NEW(clEnqueueMapBuffer(queue, pinned, CL_TRUE, CL_MAP_READ, 0, LARGE, 0, NULL, NULL, &err));
    CL(clEnqueueUnmapMemObject(queue, pinned, mapped, 0, NULL, NULL));
    void *coarse = clSVMAlloc(context, 0, LARGE, 0);

    flag = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *flag, 0);
    CL(clSetKernelArgSVMPointer(waiter, 0, (void *)flag));
    cl_command_queue beside = queue, behind = new_queue(device, 0);
    queue = behind;
    launch(waiter, 1, 0);
    CL(clFlush(behind));
    pthread_t rescuer;
    pthread_create(&rescuer, NULL, rescue, NULL);

    queue = beside;
    CL(clReleaseKernel(spent));
    CL(clReleaseMemObject(pinned));
    clSVMFree(context, coarse);
    usleep(100 * 1000);
    EQUAL(run_for_int(adder), 2);
    EQUAL(run_for_int(deep), 5);
    float pixels[256] = {3, 6};
    cl_mem image = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_R, CL_FLOAT}, COUNT(pixels), 1, 0, pixels, &err));
    SET_ARG(filter, 1, image);
    EQUAL(run_for_int(filter), 9);
    CL(clReleaseMemObject(image));
    cl_mem migrated = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, LARGE, sent, &err));
    read_buffer(migrated, LARGE, received);
    EQUAL(received[0], 7);

    /* This kernel is new, and needs a larger stack than any before it. */
    cl_kernel late = build_kernel(TABLE_KERNEL(700), "");
    cl_kernel wide = build_kernel("__attribute__((reqd_work_group_size(32, 16, 1))) kernel void k() {}", "");
    EQUAL(INFO(size_t, clGetKernelWorkGroupInfo, wide, device, CL_KERNEL_WORK_GROUP_SIZE), 512);
    queue = behind;
    cl_mem total = NEW(clCreateBuffer(context, 0, LARGE, NULL, &err));
    CL(clEnqueueFillBuffer(queue, total, "", 1, 0, LARGE, 0, NULL, NULL));
    SET_ARG(adder, 0, total);
    SET_ARG(late, 0, total);
    for (int i = 0; i < LAUNCHES; i++)
        launch(adder, 1, 0);
    CL(clEnqueueWriteBuffer(queue, total, CL_FALSE, 4, LARGE - 4, sent, 0, NULL, NULL));
    launch(late, 1, 0);
    CL(clEnqueueReadBuffer(queue, total, CL_FALSE, 0, LARGE, received, 0, NULL, NULL));
    CL(clFlush(queue));

    is_finished = 1;
    pthread_join(rescuer, NULL);
    CHECK(!was_rescued, "the host stood still at: %s", stuck_at);
    CL(clFinish(queue));
    EQUAL(received[0], 2 * LAUNCHES + 5);
    EQUAL(received[1], 7);
    return 0;
}
