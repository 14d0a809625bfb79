/* In a child forked while the runtime is busy, calls fail at once, and the parent goes on. */
#include "support.h"

static cl_kernel kernel;
static atomic_int stop;

static void *keep_busy(void *unused)
{
    while (!stop)
        EQUAL(run_for_int(kernel), 1);
    return NULL;
}

int main(void)
{
    watchdog();
    open_device();
    kernel = build_kernel("kernel void k(global int *out) { *out = 1; }", NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0, "cannot start a thread");
    for (int round = 0; round < 20; round++) {
        pid_t child = fork_child();
        if (child == 0) {
            alarm(PROMPTLY);
            EXPECT(CL_OUT_OF_RESOURCES, clFinish(queue));
            EXPECT(CL_OUT_OF_RESOURCES, clReleaseKernel(kernel));
            REFUSED(CL_OUT_OF_RESOURCES, clCreateBuffer(context, 0, 4, NULL, &err));
            exit(42);
        }
        expect_exit(child, 42, "a child that uses the parent's objects");
    }
    stop = 1;
    pthread_join(thread, NULL);
    EQUAL(run_for_int(kernel), 1);
    return 0;
}
