/* Seeded random graphs of non-blocking commands on buffers and shared virtual memory, over every
 * device, give what the same steps give on plain arrays. User events hold commands back, so they
 * run in another order than they were enqueued in. Objects are released while they are in use.
 * Usage: memory_graphs [SEED [STEPS]] */
#include "support.h"

enum { OBJECTS = 6, MAX_DEVICES = 4, MAX_EVENTS = 64, ALIGNMENT = 128, MAX_ITEMS = 256 };
enum { NUMBERS_PER_SEED = 100003, MAX_GATES = 4 };
enum { PLAIN, COPIED, PINNED, BORROWED, COARSE, FINE, KINDS };

typedef struct {
    cl_mem buffer;
    unsigned char *shared; /* NULL, or the shared virtual memory under the buffer */
    unsigned char *model;
    size_t size;
    cl_event users[MAX_EVENTS]; /* the last writer, and then the readers since */
    cl_uint user_count;
} Object;

typedef struct {
    Object *object;
    size_t offset, size;
} Span;

/* What the host does once a command has completed: compare some bytes, and then replace them. */
typedef struct {
    unsigned char *bytes, *expected, *replacement;
    size_t size;
    int number, owns_bytes;
    cl_event done;
} Visit;

static Object objects[OBJECTS];
static cl_command_queue queues[2 * MAX_DEVICES];
static cl_uint queue_count, wait_count, gate_count;
static cl_event waits[3 * MAX_EVENTS], gates[MAX_GATES], event;
static cl_kernel mix;
static int number, kind_count = KINDS;
static atomic_int unfinished_visits;

/* The last three arguments of an enqueue. */
#define EVENTS wait_count, wait_count ? waits : NULL, &event

static void *duplicate(const void *bytes, size_t size)
{
    return memcpy(malloc(size), bytes, size);
}

static unsigned char *model_of(Span span)
{
    return span.object->model + span.offset;
}

static void open_gate(void)
{
    size_t index = random_below(gate_count);
    CL(clSetUserEventStatus(gates[index], CL_COMPLETE));
    CL(clReleaseEvent(gates[index]));
    gates[index] = gates[--gate_count];
}

/* Chooses the next command's queue, and perhaps a user event that holds it back. */
static void begin_command(void)
{
    queue = queues[random_below(queue_count)];
    wait_count = 0;
    if (gate_count < MAX_GATES && random_below(6) == 0)
        waits[wait_count++] = gates[gate_count++] = NEW(clCreateUserEvent(context, &err));
}

static int is_exclusive(const Object *object, int writes)
{
    return writes || object->user_count == MAX_EVENTS;
}

static void wait_for(const Object *object, int writes)
{
    cl_uint count = is_exclusive(object, writes) ? object->user_count : 1;
    for (cl_uint i = 0; i < count; i++)
        waits[wait_count++] = object->users[i];
}

static void note_use(Object *object, int writes)
{
    if (is_exclusive(object, writes))
        while (object->user_count > 0)
            CL(clReleaseEvent(object->users[--object->user_count]));
    CL(clRetainEvent(event));
    object->users[object->user_count++] = event;
}

/* Starts a command that reads one object and writes another. Either may be NULL. */
static void begin(Object *source, Object *target)
{
    begin_command();
    if (source)
        wait_for(source, 0);
    if (target)
        wait_for(target, 1);
}

static void end(Object *source, Object *target)
{
    if (source)
        note_use(source, 0);
    if (target)
        note_use(target, 1);
    CL(clReleaseEvent(event));
    CL(clFlush(queue));
}

static void CL_CALLBACK run_visit(cl_event finished, cl_int status, void *data)
{
    Visit *visit = data;
    CHECK(status == CL_COMPLETE, "step %d failed with %d", visit->number, status);
    CHECK(!visit->expected || memcmp(visit->bytes, visit->expected, visit->size) == 0,
          "step %d gave wrong bytes", visit->number);
    if (visit->replacement)
        memcpy(visit->bytes, visit->replacement, visit->size);
    if (visit->done) {
        CHECK(clSetUserEventStatus(visit->done, CL_COMPLETE) == CL_SUCCESS, "cannot end a visit");
        clReleaseEvent(visit->done);
    }
    if (visit->owns_bytes)
        free(visit->bytes);
    free(visit->expected);
    free(visit->replacement);
    free(visit);
    unfinished_visits--;
}

static void visit_later(Visit visit)
{
    visit.number = number;
    unfinished_visits++;
    CL(clSetEventCallback(event, CL_COMPLETE, run_visit, duplicate(&visit, sizeof visit)));
}

static void scramble(Span span)
{
    unsigned char *bytes = model_of(span), step = 2 * random_below(128) + 1;
    for (size_t i = 0; i < span.size; i++)
        bytes[i] = (i + (i >> 8)) * step + number;
}

static Span span_in(Object *object, size_t unit, size_t limit)
{
    size_t offset = random_below(object->size / unit) * unit;
    size_t room = object->size - offset < limit ? object->size - offset : limit;
    if (random_below(4) == 0 && object->size <= limit)
        return (Span){object, 0, object->size};
    return (Span){object, offset, (1 + random_below(room / unit)) * unit};
}

static Span random_span(size_t unit, size_t limit)
{
    return span_in(&objects[random_below(OBJECTS)], unit, limit);
}

/* Two spans of one size, in different objects. */
static void random_pair(Span *from, Span *to, size_t unit, size_t limit)
{
    *from = random_span(unit, limit);
    size_t other = (from->object - objects + 1 + random_below(OBJECTS - 1)) % OBJECTS;
    *to = span_in(&objects[other], unit, from->size);
    from->size = to->size;
}

/* The span's address, if it lies in shared virtual memory and is to be named that way. */
static unsigned char *maybe_pointer(Span span)
{
    return span.object->shared && random_below(3) ? span.object->shared + span.offset : NULL;
}

static void write_span(Span to)
{
    scramble(to);
    unsigned char *bytes = duplicate(model_of(to), to.size), *pointer = maybe_pointer(to);
    if (pointer)
        CL(clEnqueueSVMMemcpy(queue, CL_FALSE, pointer, bytes, to.size, EVENTS));
    else
        CL(clEnqueueWriteBuffer(queue, to.object->buffer, CL_FALSE, to.offset, to.size, bytes, EVENTS));
    visit_later((Visit){.bytes = bytes, .owns_bytes = 1});
    end(NULL, to.object);
}

static void do_write(void)
{
    Span to = random_span(1, SIZE_MAX);
    begin(NULL, to.object);
    write_span(to);
}

static void read_span(Span from)
{
    unsigned char *bytes = malloc(from.size), *pointer = maybe_pointer(from);
    begin(from.object, NULL);
    if (pointer)
        CL(clEnqueueSVMMemcpy(queue, CL_FALSE, bytes, pointer, from.size, EVENTS));
    else
        CL(clEnqueueReadBuffer(queue, from.object->buffer, CL_FALSE, from.offset, from.size, bytes, EVENTS));
    visit_later((Visit){bytes, duplicate(model_of(from), from.size), .size = from.size, .owns_bytes = 1});
    end(from.object, NULL);
}

static void do_read(void)
{
    read_span(random_span(1, SIZE_MAX));
}

static void do_copy(void)
{
    Span from, to;
    random_pair(&from, &to, 1, SIZE_MAX);
    unsigned char *source = maybe_pointer(from), *target = maybe_pointer(to);
    begin(from.object, to.object);
    if (source && target)
        CL(clEnqueueSVMMemcpy(queue, CL_FALSE, target, source, to.size, EVENTS));
    else if (source)
        CL(clEnqueueWriteBuffer(queue, to.object->buffer, CL_FALSE, to.offset, to.size, source, EVENTS));
    else if (target)
        CL(clEnqueueReadBuffer(queue, from.object->buffer, CL_FALSE, from.offset, to.size, target, EVENTS));
    else
        CL(clEnqueueCopyBuffer(queue, from.object->buffer, to.object->buffer, from.offset, to.offset,
                               to.size, EVENTS));
    memcpy(model_of(to), model_of(from), to.size);
    end(from.object, to.object);
}

static void do_rectangle(void)
{
    Span from, to;
    random_pair(&from, &to, 1, SIZE_MAX);
    size_t rows = 1 + random_below(4), slices = 1 + random_below(3), pitch = to.size / (rows * slices);
    if (pitch < 4)
        return;
    size_t region[] = {1 + random_below(pitch - 2), rows, slices}, narrow = pitch - random_below(3);
    size_t from_origin[] = {from.offset, 0, 0}, to_origin[] = {to.offset, 0, 0};
    begin(from.object, to.object);
    if (maybe_pointer(to))
        CL(clEnqueueReadBufferRect(queue, from.object->buffer, CL_FALSE, from_origin, to_origin, region,
                                   pitch, 0, narrow, 0, to.object->shared, EVENTS));
    else
        CL(clEnqueueCopyBufferRect(queue, from.object->buffer, to.object->buffer, from_origin, to_origin,
                                   region, pitch, 0, narrow, 0, EVENTS));
    for (size_t row = 0; row < rows * slices; row++)
        memcpy(model_of(to) + row * narrow, model_of(from) + row * pitch, region[0]);
    end(from.object, to.object);
}

static void do_fill(void)
{
    unsigned char pattern[128];
    size_t unit = 1 << random_below(8);
    Span to = random_span(unit, SIZE_MAX);
    unsigned char *pointer = maybe_pointer(to);
    random_bytes(pattern, unit);
    begin(NULL, to.object);
    if (pointer)
        CL(clEnqueueSVMMemFill(queue, pointer, pattern, unit, to.size, EVENTS));
    else
        CL(clEnqueueFillBuffer(queue, to.object->buffer, pattern, unit, to.offset, to.size, EVENTS));
    for (size_t at = 0; at < to.size; at += unit)
        memcpy(model_of(to) + at, pattern, unit);
    end(NULL, to.object);
}

/* The unmap is enqueued at once, and waits for a callback of the map. */
static void do_map(void)
{
    const cl_map_flags choices[] = {CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
    cl_map_flags flags = choices[random_below(COUNT(choices))];
    Span span = random_span(1, SIZE_MAX);
    Object *object = span.object, *target = flags == CL_MAP_READ ? NULL : object;
    Object *source = target ? NULL : object;
    unsigned char *pointer = maybe_pointer(span);
    Visit visit = {pointer, .size = span.size, .done = NEW(clCreateUserEvent(context, &err))};
    begin(source, target);
    if (pointer)
        CL(clEnqueueSVMMap(queue, CL_FALSE, flags, pointer, span.size, EVENTS));
    else
        visit.bytes = NEW(clEnqueueMapBuffer(queue, object->buffer, CL_FALSE, flags, span.offset,
                                             span.size, EVENTS, &err));
    if (flags != CL_MAP_WRITE_INVALIDATE_REGION)
        visit.expected = duplicate(model_of(span), span.size);
    if (target) {
        scramble(span);
        visit.replacement = duplicate(model_of(span), span.size);
    }
    CL(clRetainEvent(visit.done));
    visit_later(visit);
    end(source, target);

    begin(source, target);
    waits[wait_count++] = visit.done;
    if (pointer)
        CL(clEnqueueSVMUnmap(queue, pointer, EVENTS));
    else
        CL(clEnqueueUnmapMemObject(queue, object->buffer, visit.bytes, EVENTS));
    CL(clReleaseEvent(visit.done));
    end(source, target);
}

/* Returns a sub-buffer for the caller to release, or NULL. */
static cl_mem set_span(cl_uint index, Span span)
{
    unsigned char *pointer = maybe_pointer(span);
    if (pointer) {
        CL(clSetKernelArgSVMPointer(mix, index, pointer));
        return NULL;
    }
    cl_buffer_region region = {span.offset, span.size};
    cl_mem part = NEW(clCreateSubBuffer(span.object->buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &err));
    SET_ARG(mix, index, part);
    return part;
}

static void do_launch(void)
{
    Span from, to;
    random_pair(&from, &to, ALIGNMENT, MAX_ITEMS);
    cl_mem parts[] = {set_span(0, from), set_span(1, to)};
    begin(from.object, to.object);
    CL(clEnqueueNDRangeKernel(queue, mix, 1, NULL, &to.size, NULL, EVENTS));
    for (size_t i = 0; i < COUNT(parts); i++)
        if (parts[i])
            CL(clReleaseMemObject(parts[i]));
    for (size_t i = 0; i < to.size; i++)
        model_of(to)[i] = model_of(to)[i] * 3 + model_of(from)[i];
    end(from.object, to.object);
}

static void do_migrate(void)
{
    Span span = random_span(1, SIZE_MAX);
    const void *pointer = maybe_pointer(span);
    cl_mem_migration_flags flags = random_below(2) ? CL_MIGRATE_MEM_OBJECT_HOST : 0;
    begin(span.object, NULL);
    if (pointer)
        CL(clEnqueueSVMMigrateMem(queue, 1, &pointer, &span.size, flags, EVENTS));
    else
        CL(clEnqueueMigrateMemObjects(queue, 1, &span.object->buffer, flags, EVENTS));
    end(span.object, NULL);
}

static void CL_CALLBACK free_borrowed(cl_mem buffer, void *memory)
{
    free(memory);
}

/* The sizes lie on both sides of those at which memory is pinned, pooled or staged. */
static void create(Object *object)
{
    const size_t sizes[] = {4096, 4096, 100 * 1024, 300 * 1024, 300 * 1024, 2200 * 1024};
    size_t size = sizes[random_below(COUNT(sizes))];
    int kind = random_below(kind_count);
    *object = (Object){.model = calloc(size, 1), .size = size};
    const cl_mem_flags flags[KINDS] = {0, CL_MEM_COPY_HOST_PTR, CL_MEM_ALLOC_HOST_PTR, CL_MEM_USE_HOST_PTR,
                                       CL_MEM_USE_HOST_PTR, CL_MEM_USE_HOST_PTR};
    void *host = kind == COPIED ? object->model : kind == BORROWED ? malloc(size) : NULL;
    if (kind >= COARSE) {
        host = object->shared = clSVMAlloc(context, kind == FINE ? CL_MEM_SVM_FINE_GRAIN_BUFFER : 0, size, 0);
        CHECK(host, "cannot allocate %zu bytes", size);
    }
    object->buffer = NEW(clCreateBuffer(context, flags[kind], size, host, &err));
    if (kind == BORROWED)
        CL(clSetMemObjectDestructorCallback(object->buffer, free_borrowed, host));
    begin_command();
    write_span((Span){object, 0, size});
}

static void destroy(Object *object)
{
    read_span((Span){object, 0, object->size});
    CL(clReleaseMemObject(object->buffer));
    if (object->shared) {
        begin(NULL, object);
        CL(clEnqueueSVMFree(queue, 1, (void **)&object->shared, NULL, NULL, EVENTS));
        end(NULL, NULL);
    }
    while (object->user_count > 0)
        CL(clReleaseEvent(object->users[--object->user_count]));
    free(object->model);
}

static void do_replace(void)
{
    Object *object = &objects[random_below(OBJECTS)];
    if (random_below(3) == 0) {
        destroy(object);
        create(object);
    }
}

static void drain(void)
{
    while (gate_count > 0)
        open_gate();
    for (cl_uint i = 0; i < queue_count; i++)
        CL(clFinish(queues[i]));
    step = "waiting for the callbacks";
    while (unfinished_visits > 0)
        usleep(1000);
}

static void open_all_devices(void)
{
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = open_devices(devices, COUNT(devices));
    for (cl_uint i = 0; i < count; i++) {
        queues[queue_count++] = new_queue(devices[i], 0);
        queues[queue_count++] = new_queue(devices[i], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        if (!INFO(cl_bitfield, clGetDeviceInfo, devices[i], CL_DEVICE_SVM_CAPABILITIES))
            kind_count = COARSE;
    }
}

int main(int argc, char **argv)
{
    watchdog();
    int seed = argc > 1 ? atoi(argv[1]) : 0, steps = argc > 2 ? atoi(argv[2]) : 400;
    for (int i = 0; i < seed * NUMBERS_PER_SEED; i++)
        random_below(1);
    open_all_devices();
    const char *source = "kernel void k(global const uchar *from, global uchar *to) {"
                         "  size_t i = get_global_id(0); to[i] = to[i] * 3 + from[i]; }";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    mix = NEW(clCreateKernel(program, "k", &err));

    void (*const actions[])(void) = {do_write, do_read, do_copy, do_rectangle, do_fill,
                                     do_map, do_launch, do_migrate, do_replace};
    for (int i = 0; i < OBJECTS; i++)
        create(&objects[i]);
    for (number = 0; number < steps; number++) {
        actions[random_below(COUNT(actions))]();
        if (gate_count > 0 && random_below(6) == 0)
            open_gate();
        if (number % 100 == 99)
            drain();
    }
    for (int i = 0; i < OBJECTS; i++)
        destroy(&objects[i]);
    drain();
    return 0;
}
