/* An out-of-order queue may run its commands side by side, but only those that need not wait. */
#include "support.h"

enum { CELLS = 6, COMMANDS = 300 };

/* It takes long enough for an early successor to read the cell before it is written. */
static const char *slow_step = "kernel void k(global uint *cell, uint rounds) {"
                               "  uint x = *cell; for (uint i = 0; i < rounds; i++) x = x * x + i; *cell = x; }";

static void random_dependencies(void)
{
    cl_kernel kernel = build_kernel(slow_step, "");
    cl_uint wanted[CELLS] = {0};
    cl_mem cells[CELLS];
    /* The command that the next one for a cell must wait for, unless a barrier has come between. */
    cl_event latest[CELLS] = {0};
    for (int i = 0; i < CELLS; i++)
        cells[i] = new_buffer(sizeof *wanted, wanted);
    for (size_t command = 0; command < scaled(COMMANDS, 30); command++) {
        if (random_below(12) == 0) {
            CL(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
            memset(latest, 0, sizeof latest);
        }
        cl_uint at = random_below(CELLS), rounds = random_below(scaled(100000, 50));
        cl_event before = latest[at];
        SET_ARG(kernel, 0, cells[at]);
        SET_ARG(kernel, 1, rounds);
        CL(clEnqueueTask(queue, kernel, !!before, before ? &before : NULL, &latest[at]));
        for (cl_uint i = 0; i < rounds; i++)
            wanted[at] = wanted[at] * wanted[at] + i;
    }
    CL(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    for (int i = 0; i < CELLS; i++) {
        cl_uint got;
        read_buffer(cells[i], sizeof got, &got);
        EQUAL(got, wanted[i]);
    }
}

static cl_ulong end_of(cl_event event)
{
    return INFO(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END);
}

/* The later, shorter kernel may end first. */
static void marker_ends_last(void)
{
    cl_kernel kernel = build_kernel(slow_step, "");
    cl_event events[3];
    for (int i = 0; i < 2; i++) {
        cl_uint rounds = scaled(20000000, 2000) >> 6 * i;
        cl_mem cell = new_buffer(sizeof rounds, &rounds);
        SET_ARG(kernel, 0, cell);
        SET_ARG(kernel, 1, rounds);
        CL(clEnqueueTask(queue, kernel, 0, NULL, &events[i]));
    }
    CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &events[2]));
    CL(clFinish(queue));
    for (int i = 0; i < 2; i++)
        CHECK(end_of(events[2]) >= end_of(events[i]), "the marker ends before kernel %d", i);
}

/* Each of two kernels waits until the other has started. */
static void side_by_side(void)
{
    const char *source = "kernel void k(volatile global int *count) { atomic_inc(count); while (*count < 2) {} }";
    cl_int zero = 0;
    cl_mem count = new_buffer(sizeof zero, &zero);
    for (int i = 0; i < 2; i++) {
        cl_kernel kernel = build_kernel(source, "");
        SET_ARG(kernel, 0, count);
        launch(kernel, 1, 1);
    }
    CL(clFinish(queue));
}

int main(void)
{
    watchdog();
    open_device();
    queue = new_queue(device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    random_dependencies();
    marker_ends_last();
    int is_cpu = INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
    if (is_cpu && INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS) > 1)
        side_by_side();
    return 0;
}
