/* While a recorded kernel waits for the host, no use of a command buffer may wait for that kernel: not
 * a first run, an update, many runs behind it, a release, or the same recording on another queue. */
#include "../opencl/command_buffers.h"
#include "gpu.h"

enum { LAUNCHES = 100, FRESH_GRAPHS = 80 };

static volatile cl_int *flags;
static atomic_int is_finished, was_rescued;
static const char *volatile stuck_at;

static void *rescue(void *unused)
{
    for (int ms = 0; !is_finished && ms < PROMPTLY * 1000; ms++)
        usleep(1000);
    stuck_at = step;
    was_rescued = !is_finished;
    flags[0] = 1;
    return unused;
}

static cl_int read_int(cl_mem buffer)
{
    cl_int value;
    read_buffer(buffer, sizeof value, &value);
    return value;
}

int main(void)
{
    open_gpu_and_cpu();
    open_device();
    cl_kernel waiter = build_kernel("kernel void k(volatile global int *flags, int at) { while (!flags[at]) {} }", "");
    cl_kernel adder = build_kernel("kernel void k(global int *out) { *out += 1; }", "");
    cl_mem held_total = new_buffer(4, &(cl_int){0}), free_total = new_buffer(4, &(cl_int){0});
    flags = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 2 * sizeof *flags, 0);
    flags[1] = 1;

    cl_command_queue behind = new_queue(device, 0);
    CommandBuffer waiting = new_command_buffer(behind);
    CL(clSetKernelArgSVMPointer(waiter, 0, (void *)flags));
    SET_ARG(waiter, 1, (cl_int){0});
    MutableCommand wait = record_launch(waiting, waiter, 1);
    SET_ARG(adder, 0, free_total);
    CommandBuffer spent = new_command_buffer(queue), counting = new_command_buffer(behind);
    MutableCommand first = record_launch(counting, adder, 1);
    for (int i = 1; i < LAUNCHES; i++) {
        record_launch(spent, adder, 1);
        record_launch(counting, adder, 1);
    }
    CL(finalize_command_buffer(spent));
    CL(finalize_command_buffer(counting));
    replay(spent);
    CL(clFinish(queue));
    replay(counting);
    CL(clFinish(behind));

    SET_ARG(adder, 0, held_total);
    for (int i = 0; i < 4; i++)
        record_launch(waiting, adder, 1);
    CL(finalize_command_buffer(waiting));
    pthread_t rescuer;
    pthread_create(&rescuer, NULL, rescue, NULL);
    replay(waiting);

    UPDATE_ARG(waiting, wait, 1, (cl_int){1});
    CL(enqueue_command_buffer(1, &queue, waiting, 0, NULL, NULL));
    EQUAL(read_int(held_total), 4);

    /* The driver waits for the whole GPU when it prepares every 30th graph or so. */
    for (int i = 0; i < FRESH_GRAPHS; i++) {
        CommandBuffer fresh = new_command_buffer(queue);
        record_launch(fresh, adder, 1);
        record_launch(fresh, adder, 1);
        CL(finalize_command_buffer(fresh));
        replay(fresh);
        CL(clFinish(queue));
        CL(release_command_buffer(fresh));
    }
    CL(release_command_buffer(spent));
    usleep(50 * 1000);

    int runs = scaled(400, 15);
    for (int run = 0; run < runs; run++) {
        UPDATE_ARG(counting, first, 0, *(run % 3 ? &free_total : &held_total));
        replay(counting);
    }
    CL(clFlush(behind));
    EQUAL(read_int(free_total), 2 * LAUNCHES - 1);

    is_finished = 1;
    pthread_join(rescuer, NULL);
    CHECK(!was_rescued, "the host stood still at: %s", stuck_at);
    CL(clFinish(behind));
    int diverted = (runs + 2) / 3;
    EQUAL(read_int(held_total), 8 + 2 * FRESH_GRAPHS + diverted);
    EQUAL(read_int(free_total), 2 * LAUNCHES - 1 + runs * LAUNCHES - diverted);
    return 0;
}
