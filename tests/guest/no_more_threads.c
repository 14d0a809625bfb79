/* Where no more threads can be started, as under `ulimit -u`, callbacks still run and no wait hangs. */
#include "guest.h"

static void forbid_threads(void)
{
    forbid(SYS_clone3, 0, 0, ENOSYS);
    forbid(SYS_clone, 0, CLONE_THREAD, EAGAIN);
}

static void from_the_start(void)
{
    forbid_threads();
    device = first_device();
    context = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    REFUSED(CL_OUT_OF_RESOURCES, clCreateCommandQueue(context, device, 0, &err));
}

static atomic_int calls;

static void CL_CALLBACK on_event(cl_event event, cl_int status, void *data) { calls++; }

static void CL_CALLBACK on_free(cl_command_queue on, cl_uint count, void *pointers[], void *data) { calls++; }

static void after_the_first_queue(void)
{
    cl_int count = 0;
    open_device();
    cl_kernel increment = build_kernel("kernel void k(global int *n) { *n += 1; }", NULL);
    cl_mem counter = new_buffer(sizeof count, &count);
    SET_ARG(increment, 0, counter);
    forbid_threads();

    cl_event ran, freed;
    CL(clEnqueueTask(queue, increment, 0, NULL, &ran));
    CL(clSetEventCallback(ran, CL_COMPLETE, on_event, NULL));
    CL(clFinish(queue));
    EQUAL(calls, 1);

    /* The other queue waits for a callback, which waits for a kernel that nobody watches. */
    cl_command_queue other = new_queue(device, 0);
    CL(clEnqueueTask(queue, increment, 0, NULL, NULL));
    CL(clEnqueueSVMFree(queue, 1, (void *[]){NULL}, on_free, NULL, 0, NULL, &freed));
    CL(clEnqueueReadBuffer(other, counter, CL_TRUE, 0, sizeof count, &count, 1, &freed, NULL));
    EQUAL(calls, 2);
    EQUAL(count, 2);
}

int main(void)
{
    watchdog();
    IN_CHILD(from_the_start());
    IN_CHILD(after_the_first_queue());
    return 0;
}
