/* Seeded random command buffers give the bytes that the same commands give when they are enqueued.
 * Between runs, launches are updated and other devices write to the buffers. Some runs are still held
 * back when the next update comes. */
#include "command_buffers.h"

enum { BUFFERS = 4, WORDS = 256, SIDE = 16, MAX_DEVICES = 4, MAX_COMMANDS = 24, RUNS = 5 };
enum { RECORDED, PLAIN };

/* A work-item touches only its own word, so the two buffers may be one. */
static const char source[] =
    "kernel void k(global uint *to, global const uint *from, uint salt) {\n"
    "    size_t i = get_global_id(0);\n"
    "    to[i] = to[i] * 31 + from[i] + salt + get_local_id(0) + get_global_size(0);\n"
    "}\n";

typedef struct {
    enum { LAUNCH, COPY, RECTANGLE, FILL } kind;
    int to, from;
    cl_uint salt;
    size_t offset, size, group;
    MutableCommand handle;
} Command;

static cl_mem buffers[2][BUFFERS];
static cl_command_queue queues[MAX_DEVICES];
static cl_uint device_count;
static cl_kernel kernel;

static void randomise_launch(Command *it)
{
    it->to = random_below(BUFFERS), it->from = random_below(BUFFERS), it->salt = random_below(1000);
    it->group = 1 << random_below(5);
    it->size = it->group * (1 + random_below(4));
    it->offset = random_below(WORDS - it->size);
}

static Command random_command(void)
{
    Command it = {.kind = random_below(4) ? LAUNCH : 1 + random_below(3)};
    randomise_launch(&it);
    if (it.kind != LAUNCH && it.from == it.to)
        it.from = (it.to + 1) % BUFFERS;
    /* A last group that is partial makes several launches of it on a GPU. */
    if (it.kind == LAUNCH && it.group > 1 && !random_below(4))
        it.size--;
    return it;
}

/* Enqueues the command, or records it after the command with the sync point `*last`. */
static void issue(Command *it, int side, CommandBuffer recording, cl_uint *last)
{
    cl_mem to = buffers[side][it->to], from = buffers[side][it->from];
    size_t offset = 4 * it->offset, size = 4 * it->size, pitch = 4 * SIDE;
    size_t origin[3] = {offset % 32, it->salt % 8}, corner[3] = {0}, region[3] = {24, 1 + it->size % 8, 1};
    cl_uint before = *last, count = before != 0, *awaited = count ? &before : NULL;
#define ISSUE(record, enqueue, handle, ...)                                                          \
    CL(recording ? record(recording, NULL, NULL, __VA_ARGS__, count, awaited, last, handle)          \
                 : enqueue(queue, __VA_ARGS__, 0, NULL, NULL))
    switch (it->kind) {
    case LAUNCH:
        SET_ARG(kernel, 0, to);
        SET_ARG(kernel, 1, from);
        SET_ARG(kernel, 2, it->salt);
        ISSUE(record_kernel, clEnqueueNDRangeKernel, &it->handle, kernel, 1, &it->offset, &it->size, &it->group);
        break;
    case COPY:
        ISSUE(record_copy, clEnqueueCopyBuffer, NULL, from, to, 0, offset, size);
        break;
    case RECTANGLE:
        ISSUE(record_copy_rectangle, clEnqueueCopyBufferRect, NULL, from, to, corner, origin, region, pitch, 0, pitch, 0);
        break;
    case FILL:
        ISSUE(record_fill, clEnqueueFillBuffer, NULL, to, &it->salt, sizeof it->salt, offset, size);
        break;
    }
}

static void mutate(CommandBuffer recording, Command *it)
{
    Command other = *it;
    randomise_launch(&other);
    Update change = {.command = it->handle};
    /* An update may not change whether the groups are uniform. */
    if (it->size % it->group == 0 && random_below(2)) {
        it->offset = other.offset, it->size = other.size, it->group = other.group;
        change.offset = &it->offset, change.global = &it->size, change.local = &it->group;
    }
    NewArgument arguments[] = {{2, sizeof other.salt, &other.salt},
                               {1, sizeof(cl_mem), &buffers[RECORDED][other.from]},
                               {0, sizeof(cl_mem), &buffers[RECORDED][other.to]}};
    change.argument_count = random_below(4);
    change.arguments = change.argument_count ? arguments : NULL;
    it->salt = change.argument_count > 0 ? other.salt : it->salt;
    it->from = change.argument_count > 1 ? other.from : it->from;
    it->to = change.argument_count > 2 ? other.to : it->to;
    CL(update(recording, change));
}

/* Leaves the latest bytes of a range on some device. */
static void write_elsewhere(void)
{
    cl_command_queue writer = queues[random_below(device_count)];
    Command it = random_command();
    for (int side = 0; side < 2; side++)
        CL(clEnqueueFillBuffer(writer, buffers[side][it.to], &it.salt, 4, 4 * it.offset, 4 * it.size, 0, NULL, NULL));
    CL(clFinish(writer));
}

static void compare(int round)
{
    cl_command_queue reader = queues[random_below(device_count)];
    for (int b = 0; b < BUFFERS; b++) {
        cl_uint words[2][WORDS];
        for (int side = 0; side < 2; side++)
            CL(clEnqueueReadBuffer(reader, buffers[side][b], CL_TRUE, 0, sizeof *words, words[side], 0, NULL, NULL));
        for (int i = 0; i < WORDS; i++)
            CHECK(words[RECORDED][i] == words[PLAIN][i], "round %d: word %d of buffer %d is %u, not %u",
                  round, i, b, words[RECORDED][i], words[PLAIN][i]);
    }
}

static void one_round(int round)
{
    Command commands[MAX_COMMANDS];
    size_t count = 1 + random_below(MAX_COMMANDS);
    cl_command_queue own = new_queue(device, round % 2 ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : CL_QUEUE_PROFILING_ENABLE);
    CommandBuffer recording = new_command_buffer(own);
    cl_uint last = 0;
    for (size_t i = 0; i < count; i++) {
        commands[i] = random_command();
        issue(&commands[i], RECORDED, recording, &last);
    }
    CL(finalize_command_buffer(recording));

    for (int run = 0; run < RUNS; run++) {
        write_elsewhere();
        cl_event gate = NEW(clCreateUserEvent(context, &err)), previous = gate;
        cl_command_queue runners[] = {own, queues[0]};
        for (int repeats = 1 + random_below(3); repeats > 0; repeats--) {
            cl_event done;
            CL(enqueue_command_buffer(1, &runners[random_below(2)], recording, 1, &previous, &done));
            previous = done;
            for (size_t i = 0; i < count; i++) {
                issue(&commands[i], PLAIN, NULL, &last);
                if (commands[i].kind == LAUNCH && !random_below(6))
                    mutate(recording, &commands[i]);
            }
        }
        CL(clSetUserEventStatus(gate, CL_COMPLETE));
        CL(clWaitForEvents(1, &previous));
        CL(clFinish(queue));
        compare(round);
    }
    CL(release_command_buffer(recording));
    CL(clReleaseCommandQueue(own));
}

int main(void)
{
    watchdog();
    cl_device_id devices[MAX_DEVICES];
    device_count = open_devices(devices, MAX_DEVICES);
    device = devices[0];
    queue = new_queue(device, 0);
    for (cl_uint i = 0; i < device_count; i++)
        queues[i] = new_queue(devices[i], 0);
    kernel = build_kernel(source, "-cl-std=CL3.0");
    for (int b = 0; b < BUFFERS; b++) {
        cl_uint words[WORDS];
        random_bytes(words, sizeof words);
        buffers[RECORDED][b] = new_buffer(sizeof words, words);
        buffers[PLAIN][b] = new_buffer(sizeof words, words);
    }
    for (int round = 0; round < (int)scaled(60, 4); round++)
        one_round(round);
    return 0;
}
