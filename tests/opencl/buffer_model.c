/* Seeded random transfers, maps, fills and launches on buffers and sub-buffers, over every device
 * and every kind of host memory, give what the same steps give on plain arrays. */
#include "support.h"

enum { SIZE = 8192, BUFFERS = 4, STEPS = 3000, MAX_DEVICES = 8 };

static cl_mem buffers[BUFFERS];
static unsigned char model[BUFFERS][SIZE];
static unsigned char user_memory[SIZE + 1];
static cl_kernel add;
static size_t alignment;

typedef struct {
    int index;
    size_t offset, size;
} Span;

static Span random_span(size_t unit)
{
    size_t offset = random_below(SIZE / unit);
    return (Span){random_below(BUFFERS), offset * unit, (1 + random_below(SIZE / unit - offset)) * unit};
}

static unsigned char *bytes_of(Span span)
{
    return model[span.index] + span.offset;
}

static void do_write(void)
{
    Span to = random_span(1);
    random_bytes(bytes_of(to), to.size);
    CL(clEnqueueWriteBuffer(queue, buffers[to.index], CL_TRUE, to.offset, to.size, bytes_of(to),
                            0, NULL, NULL));
}

static void do_read(void)
{
    unsigned char got[SIZE];
    Span from = random_span(1);
    CL(clEnqueueReadBuffer(queue, buffers[from.index], CL_TRUE, from.offset, from.size, got,
                           0, NULL, NULL));
    CHECK(!memcmp(got, bytes_of(from), from.size), "a read of buffer %d differs", from.index);
}

static void do_copy(void)
{
    Span from = random_span(1);
    Span to = {random_below(BUFFERS), random_below(SIZE - from.size + 1), from.size};
    int overlap = from.index == to.index && labs((long)from.offset - (long)to.offset) < (long)to.size;
    EXPECT(overlap ? CL_MEM_COPY_OVERLAP : CL_SUCCESS,
           clEnqueueCopyBuffer(queue, buffers[from.index], buffers[to.index], from.offset,
                               to.offset, to.size, 0, NULL, NULL));
    if (!overlap)
        memcpy(bytes_of(to), bytes_of(from), to.size);
}

static void do_fill(void)
{
    unsigned char pattern[128];
    size_t unit = 1 << random_below(8);
    Span to = random_span(unit);
    random_bytes(pattern, unit);
    CL(clEnqueueFillBuffer(queue, buffers[to.index], pattern, unit, to.offset, to.size, 0, NULL, NULL));
    for (size_t i = 0; i < to.size; i++)
        bytes_of(to)[i] = pattern[i % unit];
    memset(pattern, 0, sizeof pattern); /* the call has copied it */
}

static void do_map(void)
{
    const cl_map_flags choices[] = {CL_MAP_READ, CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE,
                                    CL_MAP_WRITE_INVALIDATE_REGION};
    cl_map_flags flags = choices[random_below(COUNT(choices))];
    Span span = random_span(1);
    cl_mem buffer = buffers[span.index];
    unsigned char *mapped = NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, span.offset,
                                                   span.size, 0, NULL, NULL, &err));
    EQUAL(INFO(cl_uint, clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT), 1);
    if (span.index == 0)
        CHECK(mapped == user_memory + 1 + span.offset, "the map is not in the program's memory");
    if (flags != CL_MAP_WRITE_INVALIDATE_REGION)
        CHECK(!memcmp(mapped, bytes_of(span), span.size), "a map of buffer %d differs", span.index);
    if (flags != CL_MAP_READ) {
        random_bytes(bytes_of(span), span.size);
        memcpy(mapped, bytes_of(span), span.size);
    }
    CL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
}

static void do_launch_on_sub_buffer(void)
{
    Span span = random_span(alignment);
    cl_buffer_region region = {span.offset, span.size};
    cl_mem part = NEW(clCreateSubBuffer(buffers[span.index], 0, CL_BUFFER_CREATE_TYPE_REGION,
                                        &region, &err));
    SET_ARG(add, 0, part);
    launch(add, span.size, 0);
    CL(clReleaseMemObject(part));
    for (size_t i = 0; i < span.size; i++)
        bytes_of(span)[i] += i;
}

static void do_migrate(void)
{
    cl_mem_migration_flags flags = random_below(2) ? CL_MIGRATE_MEM_OBJECT_HOST : 0;
    CL(clEnqueueMigrateMemObjects(queue, 1, &buffers[random_below(BUFFERS)], flags, 0, NULL, NULL));
}

typedef struct {
    size_t origin[3], row, slice;
} Layout;

static Layout random_layout(const size_t region[3])
{
    Layout layout = {{random_below(8), random_below(4), random_below(3)}, region[0] + random_below(8)};
    layout.slice = layout.row * (region[1] + random_below(3));
    return layout;
}

static size_t offset_in(Layout layout, size_t y, size_t z)
{
    return layout.origin[0] + (layout.origin[1] + y) * layout.row + (layout.origin[2] + z) * layout.slice;
}

static void copy_rows(unsigned char *to, Layout a, const unsigned char *from, Layout b, const size_t region[3])
{
    for (size_t z = 0; z < region[2]; z++)
        for (size_t y = 0; y < region[1]; y++)
            memcpy(to + offset_in(a, y, z), from + offset_in(b, y, z), region[0]);
}

/* Host to one buffer, that to another, and that back to the host, each with its own pitches. */
static void do_rectangles(void)
{
    static unsigned char host[SIZE], expected[SIZE];
    size_t region[3] = {1 + random_below(40), 1 + random_below(8), 1 + random_below(5)};
    Layout h = random_layout(region), a = random_layout(region), b = random_layout(region);
    int first = random_below(BUFFERS), second = (first + 1) % BUFFERS;
    random_bytes(host, SIZE);
    CL(clEnqueueWriteBufferRect(queue, buffers[first], CL_TRUE, a.origin, h.origin, region, a.row,
                                a.slice, h.row, h.slice, host, 0, NULL, NULL));
    copy_rows(model[first], a, host, h, region);
    CL(clEnqueueCopyBufferRect(queue, buffers[first], buffers[second], a.origin, b.origin, region,
                               a.row, a.slice, b.row, b.slice, 0, NULL, NULL));
    copy_rows(model[second], b, model[first], a, region);

    h = random_layout(region);
    memcpy(expected, host, SIZE);
    copy_rows(expected, h, model[second], b, region);
    CL(clEnqueueReadBufferRect(queue, buffers[second], CL_TRUE, b.origin, h.origin, region, b.row,
                               b.slice, h.row, h.slice, host, 0, NULL, NULL));
    CHECK(!memcmp(host, expected, SIZE), "a rectangle differs after its round trip");
}

/* The rest of the image lies on another device, and must not overwrite the mapped pixels. */
static void map_of_an_image_column(cl_command_queue writer, cl_command_queue mapper,
                                   cl_command_queue unmapper)
{
    const cl_image_format format = {CL_R, CL_UNSIGNED_INT8};
    const size_t zero[3] = {0}, whole[] = {2, 2, 1}, column[] = {1, 2, 1};
    unsigned char pixels[] = {1, 2, 3, 4};
    size_t pitch;
    cl_mem image = NEW(clCreateImage2D(context, 0, &format, 2, 2, 0, NULL, &err));
    CL(clEnqueueWriteImage(writer, image, CL_TRUE, zero, whole, 0, 0, pixels, 0, NULL, NULL));
    unsigned char *mapped = NEW(clEnqueueMapImage(mapper, image, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION,
                                                  zero, column, &pitch, NULL, 0, NULL, NULL, &err));
    mapped[0] = mapped[pitch] = 9;
    CL(clEnqueueUnmapMemObject(unmapper, image, mapped, 0, NULL, NULL));
    CL(clEnqueueReadImage(unmapper, image, CL_TRUE, zero, whole, 0, 0, pixels, 0, NULL, NULL));
    CHECK(!memcmp(pixels, (char[]){9, 2, 9, 4}, 4), "a mapped column of an image was lost");
}

/* The host never got the buffer's bytes, so the unmap must write nothing back. */
static void unmap_after_a_failed_map(void)
{
    cl_int value = 7;
    cl_mem buffer = NEW(clCreateBuffer(context, 0, sizeof value, NULL, &err));
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    void *mapped = NEW(clEnqueueMapBuffer(queue, buffer, CL_FALSE, CL_MAP_WRITE, 0, sizeof value, 1, &gate, NULL, &err));
    CL(clSetUserEventStatus(gate, -1));
    CHECK(clFinish(queue) != CL_SUCCESS, "the map has not failed");
    CL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    read_buffer(buffer, sizeof value, &value);
    EQUAL(value, 7);
}

int main(void)
{
    watchdog();
    cl_device_id devices[MAX_DEVICES];
    cl_command_queue queues[MAX_DEVICES];
    cl_uint count = open_devices(devices, COUNT(devices));
    for (cl_uint i = 0; i < count; i++) {
        queues[i] = new_queue(devices[i], 0);
        size_t bytes = INFO(cl_uint, clGetDeviceInfo, devices[i], CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
        alignment = bytes > alignment ? bytes : alignment;
    }
    const char *source = "kernel void k(global uchar *p) { p[get_global_id(0)] += get_global_id(0); }";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    add = NEW(clCreateKernel(program, "k", &err));

    random_bytes(model, sizeof model);
    memcpy(user_memory + 1, model[0], SIZE); /* misaligned on purpose */
    buffers[0] = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, SIZE, user_memory + 1, &err));
    buffers[1] = NEW(clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR, SIZE,
                                    model[1], &err));
    buffers[2] = new_buffer(SIZE, model[2]);
    buffers[3] = new_buffer(SIZE, model[3]);

    void (*const actions[])(void) = {do_write, do_read, do_copy, do_fill, do_map, do_migrate,
                                     do_rectangles, do_launch_on_sub_buffer};
    queue = queues[0];
    for (int i = 0; i < scaled(STEPS, STEPS / 5); i++) {
        if (random_below(4) == 0) {
            cl_event so_far;
            CL(clEnqueueMarkerWithWaitList(queue, 0, NULL, &so_far));
            queue = queues[random_below(count)];
            CL(clEnqueueBarrierWithWaitList(queue, 1, &so_far, NULL));
            CL(clReleaseEvent(so_far));
        }
        actions[random_below(COUNT(actions))]();
    }
    for (int i = 0; i < BUFFERS; i++) {
        unsigned char got[SIZE];
        read_buffer(buffers[i], SIZE, got);
        CHECK(!memcmp(got, model[i], SIZE), "buffer %d differs at the end", i);
    }
    for (cl_uint i = 0; i < count * count; i++)
        map_of_an_image_column(queues[0], queues[i / count], queues[i % count]);
    queue = queues[0];
    unmap_after_a_failed_map();
    printf("%u device(s) in the context\n", count);
    return 0;
}
