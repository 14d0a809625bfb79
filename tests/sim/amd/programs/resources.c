/* The plugin is sparing with what the kernel driver has little of. Usage: resources CASE */
#include "sim.h"

static const char *const INCREMENT = "kernel void k(global int *p) { ++*p; }";
static const char *const WAITING = "kernel void k(volatile global int *flag) { while (!*flag) {} }";

static cl_mem new_counter(cl_kernel kernel)
{
    cl_mem counter = new_buffer(sizeof(cl_int), &(cl_int){0});
    SET_ARG(kernel, 0, counter);
    launch(kernel, 1, 1);
    CL(clFinish(queue));
    return counter;
}

static cl_int value_of(cl_mem counter)
{
    cl_int value;
    read_buffer(counter, sizeof value, &value);
    return value;
}

static void run_on(cl_command_queue on, cl_kernel kernel)
{
    CL(clEnqueueTask(on, kernel, 0, NULL, NULL));
    CL(clFlush(on));
}

/* Many queues share four rings, and none of them is held up by a kernel that waits. */
static void rings(void)
{
    enum { QUEUES = 24 };
    cl_kernel waiting = build_kernel(WAITING, "");
    cl_kernel slow = build_kernel("kernel void k(global int *p) {"
                                  "    float x = *p;"
                                  "    for (int i = 0; i < 20000; i++) x = x * x - x;"
                                  "    *p += 1 + (x == 0.3f);"
                                  "}", "");
    cl_mem counters[QUEUES];
    cl_command_queue queues[QUEUES];
    for (int i = 0; i < QUEUES; i++) {
        counters[i] = new_counter(slow);
        queues[i] = new_queue(device, i % 2 ? CL_QUEUE_PROFILING_ENABLE : 0);
    }
    uint64_t before = counted("queues");
    volatile cl_int *flag = new_shared_memory(sizeof *flag);
    CL(clSetKernelArgSVMPointer(waiting, 0, (void *)flag));
    run_on(queue, waiting);
    for (int i = 0; i < QUEUES; i++) {
        SET_ARG(slow, 0, counters[i]);
        run_on(queues[i], slow);
    }
    for (int i = 0; i < QUEUES; i++)
        CL(clFinish(queues[i]));
    *flag = 1;
    for (int i = 0; i < QUEUES; i++)
        EQUAL(value_of(counters[i]), 2);
    /* Three more ordinary rings, and one for the kernel that waits. */
    CHECK(counted("queues") - before <= 4, "%d more rings were made", (int)(counted("queues") - before));
}

/* A long backlog takes neither an event nor an interrupt for each launch. */
static void interrupts(void)
{
    enum { LAUNCHES = 1500 };
    cl_kernel waiting = build_kernel(WAITING, ""), increment = build_kernel(INCREMENT, "");
    cl_mem counter = new_counter(increment);
    volatile cl_int *flag = new_shared_memory(sizeof *flag);
    CL(clSetKernelArgSVMPointer(waiting, 0, (void *)flag));
    uint64_t events = counted("events"), raised = counted("interrupts");
    run_on(queue, waiting);
    for (int i = 0; i < LAUNCHES; i++)
        run_on(queue, increment);
    *flag = 1;
    EQUAL(value_of(counter), 1 + LAUNCHES);
    events = counted("events") - events, raised = counted("interrupts") - raised;
    CHECK(events < LAUNCHES / 10 && raised < LAUNCHES / 10, "%d events and %d interrupts", (int)events, (int)raised);
}

/* With 200 MiB free, 120 KB for each work-item fit a group of 64 and not one of 1,024. */
static void scratch(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *p, int n) {"
                                    "    int table[30000];"
                                    "    for (int i = 0; i < n; i++) table[i * 4999] = i;"
                                    "    *p = table[*p * 4999];"
                                    "}", "");
    cl_mem cell = new_buffer(sizeof(cl_int), &(cl_int){2});
    SET_ARG(kernel, 0, cell);
    SET_ARG(kernel, 1, (cl_int){4});
    size_t items = 2048, group = 1024;
    cl_int status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL);
    CHECK(status != CL_SUCCESS || clFinish(queue) != CL_SUCCESS, "the launch did not fail");
    CHECK(device_number(CL_DEVICE_AVAILABLE), "the GPU is lost");
    launch(kernel, 64, 64);
    EQUAL(value_of(cell), 2);
}

int main(int count, char **words)
{
    watchdog();
    open_device();
    RUN_CASE(rings);
    RUN_CASE(interrupts);
    RUN_CASE(scratch);
    FAIL("there is no such case");
}
