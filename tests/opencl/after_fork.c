/* A child that is forked while the runtime is busy starts afresh on the cpu device. On any other, and
 * with its parent's objects, it fails at once. The parent goes on. */
#include "support.h"

static cl_kernel kernel;
static atomic_int stop, callbacks;

static void CL_CALLBACK count_callback(cl_event event, cl_int status, void *unused) { callbacks = 1; }

static void run_with_callback(cl_kernel which, int want)
{
    cl_event marker;
    callbacks = 0;
    CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    CL(clSetEventCallback(marker, CL_COMPLETE, count_callback, NULL));
    EQUAL(run_for_int(which), want);
    CHECK(await_flag(&callbacks), "no callback has run");
    CL(clReleaseEvent(marker));
}

static void *keep_busy(void *unused)
{
    while (!stop) run_with_callback(kernel, 1);
    return NULL;
}

/* The source is new, so the child needs a compiler of its own. The grid needs the workers. */
static void start_afresh(int number)
{
    enum { ITEMS = 1 << 20 };
    char options[64];
    snprintf(options, sizeof options, "-DNUMBER=%d -DPROCESS=%d", number, getpid());
    open_device();
    cl_kernel own = build_kernel("kernel void k(global int *out) { out[get_global_id(0)] = NUMBER; }", options);
    run_with_callback(own, number);
    static int got[ITEMS];
    cl_mem out = new_buffer(sizeof got, got);
    SET_ARG(own, 0, out);
    launch(own, ITEMS, 0);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < ITEMS; i++) EQUAL(got[i], number);
}

static void be_child(int number, int is_cpu)
{
    EXPECT(CL_OUT_OF_RESOURCES, clFinish(queue));
    REFUSED(CL_OUT_OF_RESOURCES, clCreateBuffer(context, 0, 4, NULL, &err));
    CL(clReleaseKernel(kernel));
    if (!is_cpu) {
        REFUSED(CL_DEVICE_NOT_AVAILABLE, clCreateContext(NULL, 1, &device, NULL, NULL, &err));
        exit(42);
    }
    start_afresh(number);
    pid_t grandchild = fork_child();
    if (grandchild == 0)
        start_afresh(-number);
    else
        expect_exit(grandchild, 42, "a grandchild");
    exit(42);
}

int main(void)
{
    watchdog();
    open_device();
    int is_cpu = INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
    kernel = build_kernel("kernel void k(global int *out) { *out = 1; }", NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0, "cannot start a thread");
    for (int round = 0; round < 12; round++) {
        pid_t child = fork_child();
        if (child == 0) {
            alarm(TIME_LIMIT);
            be_child(round + 2, is_cpu);
        }
        expect_exit(child, 42, "a child");
    }
    stop = 1;
    pthread_join(thread, NULL);
    EQUAL(run_for_int(kernel), 1);
    return 0;
}
