/* Event states, callbacks, profiling, out-of-order queues and the order of destructors. */
#include "support.h"

static cl_kernel step_up;
static cl_mem counter;

static cl_event enqueue_step(cl_command_queue on, cl_int digit, cl_event after)
{
    size_t one = 1;
    cl_event done;
    SET_ARG(step_up, 1, digit);
    CL(clEnqueueNDRangeKernel(on, step_up, 1, NULL, &one, NULL, after != NULL, after ? &after : NULL, &done));
    return done;
}

/* The digits of the steps that have run since the last call, in order. */
static cl_int take_digits(void)
{
    cl_int digits, zero = 0;
    read_buffer(counter, sizeof digits, &digits);
    CL(clEnqueueWriteBuffer(queue, counter, CL_TRUE, 0, sizeof zero, &zero, 0, NULL, NULL));
    return digits;
}

static void CL_CALLBACK record_status(cl_event event, cl_int status, void *slot)
{
    EQUAL(INFO(cl_uint, clGetEventInfo, event, CL_EVENT_COMMAND_TYPE), CL_COMMAND_NDRANGE_KERNEL);
    *(atomic_int *)slot += 100 + status;
}

static void callbacks(void)
{
    static atomic_int seen[3], late;
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    EQUAL(status_of(gate), CL_SUBMITTED);
    cl_event done = enqueue_step(queue, 1, gate);
    for (int status = CL_COMPLETE; status <= CL_SUBMITTED; status++)
        CL(clSetEventCallback(done, status, record_status, &seen[status]));
    CL(clReleaseEvent(done)); /* the callbacks still get a valid event */
    usleep(20 * 1000);
    CHECK(!seen[CL_RUNNING] && !seen[CL_COMPLETE], "a callback ran before its command could");
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    for (int status = CL_COMPLETE; status <= CL_SUBMITTED; status++)
        EQUAL(await_flag(&seen[status]), 100 + status);

    done = enqueue_step(queue, 2, NULL);
    CL(clWaitForEvents(1, &done));
    CL(clSetEventCallback(done, CL_COMPLETE, record_status, &late));
    EQUAL(await_flag(&late), 100);
    EQUAL(take_digits(), 12);
}

static void polling_makes_progress(void)
{
    cl_event done = enqueue_step(queue, 3, NULL);
    CL(clFlush(queue));
    step = "polling an event";
    while (status_of(done) > CL_COMPLETE)
        usleep(100);
    EQUAL(take_digits(), 3);
}

static void out_of_order(void)
{
    cl_command_queue loose = new_queue(device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event marker, gate = NEW(clCreateUserEvent(context, &err));
    enqueue_step(loose, 2, gate);
    cl_event overtakes = enqueue_step(loose, 1, NULL);
    CL(clEnqueueMarkerWithWaitList(loose, 0, NULL, &marker));
    CL(clEnqueueBarrier(loose));
    cl_event behind = enqueue_step(loose, 3, NULL);
    CL(clWaitForEvents(1, &overtakes));
    CHECK(status_of(marker) > CL_COMPLETE, "a marker did not wait for earlier commands");
    CHECK(status_of(behind) > CL_COMPLETE, "a command passed a barrier");
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(loose));
    EQUAL(status_of(marker), CL_COMPLETE);
    EQUAL(take_digits(), 123);
}

static void profiling(void)
{
    cl_ulong before, after, on_device, time;
    cl_command_queue timed = new_queue(device, CL_QUEUE_PROFILING_ENABLE);
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clGetDeviceAndHostTimer(device, &before, &time));
    cl_event events[2] = {enqueue_step(timed, 1, gate)};
    CL(clEnqueueMarker(timed, &events[1]));
    EXPECT(CL_PROFILING_INFO_NOT_AVAILABLE,
           clGetEventProfilingInfo(events[0], CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(timed));
    CL(clGetDeviceAndHostTimer(device, &on_device, &after));
    for (size_t i = 0; i < COUNT(events); i++) {
        cl_ulong previous = before;
        for (cl_uint name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_COMPLETE; name++) {
            time = INFO(cl_ulong, clGetEventProfilingInfo, events[i], name);
            CHECK(previous <= time && time <= on_device, "time %#x of event %zu is out of order", name, i);
            previous = time;
        }
    }
    cl_event untimed = enqueue_step(queue, 2, NULL);
    EQUAL(take_digits(), 12);
    EXPECT(CL_PROFILING_INFO_NOT_AVAILABLE,
           clGetEventProfilingInfo(untimed, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
}

static atomic_int destroyed, last_destroyed;

static void CL_CALLBACK record_destruction(cl_mem memory, void *digit)
{
    destroyed = destroyed * 10 + (int)(size_t)digit;
    last_destroyed = digit == (void *)3;
}

/* Newest callback first, a sub-buffer before its parent, and none before the last use. */
static void destructors(void)
{
    cl_int zero = 0;
    cl_mem parent = NEW(clCreateBuffer(context, 0, 64, NULL, &err));
    cl_mem part = NEW(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                        &(cl_buffer_region){.size = 32}, &err));
    CL(clSetMemObjectDestructorCallback(parent, record_destruction, (void *)3));
    CL(clSetMemObjectDestructorCallback(parent, record_destruction, (void *)2));
    CL(clSetMemObjectDestructorCallback(part, record_destruction, (void *)1));
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clEnqueueFillBuffer(queue, part, &zero, sizeof zero, 0, 32, 1, &gate, NULL));
    CL(clReleaseMemObject(parent));
    CL(clReleaseMemObject(part));
    EXPECT(CL_INVALID_MEM_OBJECT, clReleaseMemObject(part)); /* would take the command's reference */
    usleep(20 * 1000);
    EQUAL(destroyed, 0);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    await_flag(&last_destroyed);
    EQUAL(destroyed, 123);
}

int main(void)
{
    watchdog();
    open_device();
    cl_int zero = 0;
    counter = new_buffer(sizeof zero, &zero);
    step_up = build_kernel("kernel void k(global int *n, int digit) { *n = *n * 10 + digit; }", NULL);
    SET_ARG(step_up, 0, counter);
    callbacks();
    polling_makes_progress();
    out_of_order();
    profiling();
    destructors();
    return 0;
}
