/* Work that takes longer than the driver allows one batch, counted from its submission.
 * GANTRY_SIM_REQUEST_MS must shorten that limit.
 * Usage: long_work launches | few | grid
 *        long_work endless | refused CAUSE, which the loss of the device must name */
#include "../../../opencl/support.h"

#include <time.h>

enum { WIDTH = 32, QUEUES = 3, LAUNCHES = 30, TRIAL_ROUNDS = 5000 };

/* With all of a subslice's local memory, few groups run at once, and a small grid is cut already. */
static const char *source =
    "kernel void k(global uint *data, uint rounds, local uint *own) {"
    "    size_t id = get_global_linear_id();"
    "    own[get_local_linear_id()] = data[id];"
    "    barrier(CLK_LOCAL_MEM_FENCE);"
    "    uint value = own[get_local_linear_id()];"
    "    for (uint i = 0; i < rounds; i++) value = value * 31 + i;"
    "    data[id] = value + 1; }";

/* Every dimension of the large one ends in a partial group. */
static const size_t local[] = {WIDTH / 4, 2, 2}, large[] = {7 * WIDTH / 4 - 3, 2 * 11 - 1, 2 * 5 - 1};
enum { LARGE_GROUPS = 7 * 11 * 5 };

static cl_kernel kernel;
static char heard[4096];

static void CL_CALLBACK listen(const char *message, const void *data, size_t size, void *user)
{
    strncat(heard, message, sizeof heard - strlen(heard) - 1);
}

/* Returns a buffer in which each item has its index, with launches on it enqueued. */
static cl_mem start(cl_command_queue on, int launches, const size_t global[3], cl_uint rounds)
{
    size_t items = global[0] * global[1] * global[2];
    cl_uint data[items];
    for (size_t i = 0; i < items; i++)
        data[i] = i;
    cl_mem buffer = new_buffer(sizeof data, data);
    SET_ARG(kernel, 0, buffer);
    SET_ARG(kernel, 1, rounds);
    for (int turn = 0; turn < launches; turn++)
        CL(clEnqueueNDRangeKernel(on, kernel, 3, NULL, global, local, 0, NULL, NULL));
    CL(clFlush(on));
    return buffer;
}

/* Checks that every item has run once in each launch. */
static void finish(cl_command_queue on, cl_mem buffer, int launches, cl_uint rounds)
{
    cl_uint data[INFO(size_t, clGetMemObjectInfo, buffer, CL_MEM_SIZE) / sizeof(cl_uint)];
    CL(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof data, data, 0, NULL, NULL));
    /* All the launches together make `factor * value + sum` of a value. */
    cl_uint factor = 1, sum = 0;
    for (int turn = 0; turn < launches; turn++, sum++)
        for (cl_uint i = 0; i < rounds; i++)
            factor *= 31, sum = sum * 31 + i;
    for (size_t i = 0; i < COUNT(data); i++)
        EQUAL(data[i], (cl_uint)(factor * i + sum));
}

static void run(const size_t global[3], cl_uint rounds)
{
    finish(queue, start(queue, 1, global, rounds), 1, rounds);
}

/* The rounds for which one group takes that much of the processor's time, which is the GPU's. */
static cl_uint rounds_for(double seconds)
{
    run(local, 1);
    clock_t before = clock();
    run(local, TRIAL_ROUNDS);
    return 1 + TRIAL_ROUNDS * seconds * CLOCKS_PER_SEC / (clock() - before);
}

/* The limit is for the device, however many queues feed it. */
static void few_launches(double seconds)
{
    enum { FEW = 6 };
    cl_uint rounds = rounds_for(seconds / FEW);
    /* Quick launches of the same kernel say nothing about the next. */
    for (int turn = 0; turn < FEW; turn++)
        run(local, 0);
    finish(queue, start(queue, FEW, local, rounds), FEW, rounds);
}

static void many_launches(double seconds)
{
    cl_uint rounds = rounds_for(seconds / LAUNCHES);
    cl_command_queue queues[QUEUES];
    cl_mem buffers[QUEUES];
    for (int i = 0; i < QUEUES; i++) {
        queues[i] = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
        buffers[i] = start(queues[i], LAUNCHES / QUEUES, local, rounds);
    }
    for (int i = 0; i < QUEUES; i++)
        finish(queues[i], buffers[i], LAUNCHES / QUEUES, rounds);
}

static void large_grid(double seconds)
{
    cl_uint rounds = rounds_for(seconds / LARGE_GROUPS);
    /* A quick launch of the same kernel says nothing about the next. */
    run(large, 0);
    run(large, rounds);
}

static void expect_loss(const size_t global[3], cl_uint rounds, const char *cause)
{
    start(queue, 1, global, rounds);
    CHECK(clFinish(queue) != CL_SUCCESS, "the launch did not fail");
    CONTAINS(heard, cause);
}

int main(int count, char **words)
{
    watchdog();
    const char *limit_ms = getenv("GANTRY_SIM_REQUEST_MS");
    CHECK(count >= 2 && limit_ms, "name the case, and set the limit");
    device = first_device();
    context = NEW(clCreateContext(NULL, 1, &device, listen, NULL, &err));
    queue = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    kernel = build_kernel(source, "-cl-std=CL2.0");
    CL(clSetKernelArg(kernel, 2, 64 << 10, NULL));

    double twice_the_limit = 2e-3 * atoi(limit_ms);
    if (!strcmp(words[1], "launches"))
        many_launches(twice_the_limit);
    else if (!strcmp(words[1], "few"))
        few_launches(twice_the_limit);
    else if (!strcmp(words[1], "grid"))
        large_grid(twice_the_limit);
    else if (!strcmp(words[1], "endless"))
        expect_loss(local, CL_UINT_MAX, words[2]);
    else
        expect_loss(large, 0, words[2]);
    return 0;
}
