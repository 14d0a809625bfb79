/* Non-blocking reads and writes hand data on through host memory, in the order of their queues and
 * events. That holds for every size, and for memory that is ordinary, pinned, mapped or shared. */
#include "support.h"
#include <sys/mman.h>

enum { MAX_BYTES = 3 << 20, ROUNDS = 6, BUFFERS = 2, STEPS = 30 };

/* An argument gives a smaller one, for a simulator that runs copies as kernels. */
static size_t size = MAX_BYTES;
static cl_command_queue queues[2];
static cl_mem buffers[BUFFERS];
static unsigned char models[BUFFERS][MAX_BYTES], host_model[MAX_BYTES];

static void random_copy(unsigned char *host, cl_event *last)
{
    const size_t limits[] = {8, 5000, size / 10, size};
    size_t length = 1 + random_below(limits[random_below(COUNT(limits))]);
    /* Most copies are near the start, so that they overlap. */
    size_t slack = size - length < 64 ? size - length : 64;
    size_t at = random_below(slack + 1), offset = random_below(slack + 1), which = random_below(BUFFERS);
    /* Runs of copies stay in one queue. */
    static size_t turn;
    turn += random_below(4) == 0;
    cl_event before = *last;
    cl_uint waits = before != NULL;
    if (random_below(2)) {
        CL(clEnqueueReadBuffer(queues[turn % 2], buffers[which], CL_FALSE, offset, length, host + at,
                               waits, waits ? &before : NULL, last));
        memcpy(host_model + at, models[which] + offset, length);
    } else {
        CL(clEnqueueWriteBuffer(queues[turn % 2], buffers[which], CL_FALSE, offset, length, host + at,
                                waits, waits ? &before : NULL, last));
        memcpy(models[which] + offset, host_model + at, length);
    }
    CL(clFlush(queues[turn % 2]));
    if (before)
        CL(clReleaseEvent(before));
}

static void copy_through(unsigned char *host, const char *kind)
{
    static unsigned char contents[MAX_BYTES];
    for (int round = 0; round < ROUNDS; round++) {
        random_bytes(host_model, size / 8);
        memcpy(host, host_model, size);
        cl_event last = NULL;
        for (int i = 0; i < STEPS; i++)
            random_copy(host, &last);
        CL(clWaitForEvents(1, &last));
        CL(clReleaseEvent(last));
        CHECK(memcmp(host, host_model, size) == 0, "%s memory is wrong after round %d", kind, round);
        for (int which = 0; which < BUFFERS; which++) {
            read_buffer(buffers[which], size, contents);
            CHECK(memcmp(contents, models[which], size) == 0, "a copy from %s memory is wrong", kind);
        }
    }
}

static void *map(cl_mem buffer)
{
    return NEW(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &err));
}

/* Memory that is mapped often gets pinned. */
static void copy_through_mapping(cl_mem_flags flags, void *memory, const char *kind)
{
    cl_mem buffer = NEW(clCreateBuffer(context, flags, size, memory, &err));
    for (int i = 0; i < 4; i++)
        CL(clEnqueueUnmapMemObject(queue, buffer, map(buffer), 0, NULL, NULL));
    void *mapped = map(buffer);
    copy_through(mapped, kind);
    CL(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, NULL, NULL));
    CL(clFinish(queue));
    CL(clReleaseMemObject(buffer));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        size = atoi(argv[1]);
    watchdog();
    open_device();
    queues[0] = queue, queues[1] = new_queue(device, 0);
    for (int which = 0; which < BUFFERS; which++) {
        random_bytes(models[which], size);
        buffers[which] = new_buffer(size, models[which]);
    }
    copy_through_mapping(CL_MEM_ALLOC_HOST_PTR, NULL, "pinned");
    copy_through_mapping(0, NULL, "mapped");

    /* New pages take the place of those that were pinned. */
    int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    unsigned char *own = mmap(NULL, 2 * size, access, flags, -1, 0);
    copy_through_mapping(CL_MEM_USE_HOST_PTR, own + 64, "the program's");
    CHECK(mmap(own, 2 * size, access, flags | MAP_FIXED, -1, 0) == own, "cannot map pages");
    copy_through(own + size / 2, "ordinary");

    if (INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_FINE_GRAIN_BUFFER)
        copy_through(clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0), "shared");
    return 0;
}
