/* cl_intel_unified_shared_memory, as a SYCL runtime uses it. */
#include "support.h"

#include <CL/cl_ext.h>

#define FUNCTIONS(each)                                                                     \
    each(clHostMemAllocINTEL) each(clDeviceMemAllocINTEL) each(clSharedMemAllocINTEL)        \
    each(clMemFreeINTEL) each(clMemBlockingFreeINTEL) each(clGetMemAllocInfoINTEL)           \
    each(clSetKernelArgMemPointerINTEL) each(clEnqueueMemFillINTEL) each(clEnqueueMemcpyINTEL) \
    each(clEnqueueMigrateMemINTEL) each(clEnqueueMemAdviseINTEL) each(clEnqueueMemsetINTEL)
#define MEMBER(name) __typeof__(name) *name;
static struct { FUNCTIONS(MEMBER) } usm;

enum { HOST, DEVICE, SHARED, TYPES, WORDS = 300, BYTES = WORDS * sizeof(int) };

static cl_device_id devices[2];
static cl_command_queue queues[2];
static cl_uint device_count;

static void *try_allocation(int type, cl_device_id owner, cl_bitfield flags, size_t size, cl_uint alignment)
{
    const cl_mem_properties_intel properties[] = {CL_MEM_ALLOC_FLAGS_INTEL, flags, 0};
    if (type == HOST)
        return usm.clHostMemAllocINTEL(context, properties, size, alignment, &err);
    if (type == DEVICE)
        return usm.clDeviceMemAllocINTEL(context, owner, properties, size, alignment, &err);
    return usm.clSharedMemAllocINTEL(context, owner, properties, size, alignment, &err);
}

static int *allocate(int type)
{
    return NEW(try_allocation(type, device, 0, BYTES, 0));
}

static void copy(void *to, const void *from, size_t size)
{
    CL(usm.clEnqueueMemcpyINTEL(queue, CL_TRUE, to, from, size, 0, NULL, NULL));
}

static int word_at(const int *pointer)
{
    int word = -1;
    copy(&word, pointer, sizeof word);
    return word;
}

#define FACT(type, pointer, name) INFO(type, usm.clGetMemAllocInfoINTEL, context, pointer, name)

static void queries_and_refusals(int type)
{
    const cl_uint names[] = {CL_MEM_TYPE_HOST_INTEL, CL_MEM_TYPE_DEVICE_INTEL, CL_MEM_TYPE_SHARED_INTEL};
    char *start = NEW(try_allocation(type, device, CL_MEM_ALLOC_WRITE_COMBINED_INTEL, 1001, 4096));
    EQUAL((uintptr_t)start % 4096, 0);
    EQUAL(word_at((int *)start + 249), 0);
    EQUAL(FACT(cl_uint, start + 1000, CL_MEM_ALLOC_TYPE_INTEL), names[type]);
    EQUAL(FACT(void *, start + 1000, CL_MEM_ALLOC_BASE_PTR_INTEL), start);
    EQUAL(FACT(size_t, start, CL_MEM_ALLOC_SIZE_INTEL), 1001);
    EQUAL(FACT(cl_device_id, start, CL_MEM_ALLOC_DEVICE_INTEL), type == HOST ? NULL : device);
    EQUAL(FACT(cl_bitfield, start, CL_MEM_ALLOC_FLAGS_INTEL), CL_MEM_ALLOC_WRITE_COMBINED_INTEL);
    EQUAL(FACT(cl_uint, start + 1001, CL_MEM_ALLOC_TYPE_INTEL), CL_MEM_TYPE_UNKNOWN_INTEL);

    char host[1002];
    EXPECT(CL_INVALID_VALUE, usm.clEnqueueMemcpyINTEL(queue, CL_TRUE, host, start, 1002, 0, NULL, NULL));
    EXPECT(CL_MEM_COPY_OVERLAP, usm.clEnqueueMemcpyINTEL(queue, CL_TRUE, start + 1, start, 2, 0, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, usm.clEnqueueMemFillINTEL(queue, start + 1, "abc", 4, 4, 0, NULL, NULL));
    CL(usm.clEnqueueMemsetINTEL(queue, start + 1, 0x107, 3, 0, NULL, NULL));
    CL(usm.clEnqueueMemcpyINTEL(queue, CL_TRUE, host, start, 5, 0, NULL, NULL));
    CHECK(!memcmp(host, "\0\7\7\7", 5), "other bytes are set");
    CL(usm.clEnqueueMigrateMemINTEL(queue, start, 1001, 0, 0, NULL, NULL));
    CL(usm.clEnqueueMemAdviseINTEL(queue, start, 1001, 0, 0, NULL, NULL));
    EXPECT(CL_INVALID_VALUE, usm.clMemFreeINTEL(context, start + 1));
    CL(usm.clMemFreeINTEL(context, start));
    EXPECT(CL_INVALID_VALUE, usm.clMemBlockingFreeINTEL(context, start));
    EQUAL(FACT(size_t, start, CL_MEM_ALLOC_SIZE_INTEL), 0);

    const cl_bitfield both = CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    REFUSED(CL_INVALID_BUFFER_SIZE, try_allocation(type, device, 0, 0, 0));
    REFUSED(CL_INVALID_BUFFER_SIZE, try_allocation(type, device, 0, SIZE_MAX, 0));
    REFUSED(CL_INVALID_VALUE, try_allocation(type, device, 0, 4, 24));
    REFUSED(CL_INVALID_PROPERTY, try_allocation(type, device, both, 4, 0));
}

/* Seeded copies, fills and launches on each device, beside a model in ordinary memory. */
static void random_commands(cl_program program)
{
    enum { PLACES = 6 };
    static int model[PLACES][WORDS], ordinary[WORDS], got[WORDS];
    int *places[PLACES] = {allocate(HOST), allocate(SHARED), allocate(DEVICE), allocate(DEVICE),
                           NEW(try_allocation(DEVICE, devices[device_count - 1], 0, BYTES, 0)), ordinary};
    cl_kernel add = NEW(clCreateKernel(program, "add", &err));
    cl_event last = NULL;
    for (int round = 0; round < 120; round++) {
        size_t to = random_below(PLACES), from = (to + 1 + random_below(PLACES - 1)) % PLACES;
        size_t count = 1 + random_below(WORDS), at = random_below(WORDS - count + 1);
        size_t owner = to == 4 ? device_count - 1 : to < 2 ? random_below(device_count) : 0;
        int amount = random_below(1000), action = random_below(3);
        cl_event earlier = last;
        const cl_event *list = earlier ? &earlier : NULL;
        if (action == 0 || places[to] == ordinary) {
            CL(usm.clEnqueueMemcpyINTEL(queues[random_below(device_count)], CL_FALSE, places[to] + at,
                                        places[from], count * 4, !!list, list, &last));
            memcpy(model[to] + at, model[from], count * 4);
        } else if (action == 1) {
            CL(usm.clEnqueueMemFillINTEL(queues[owner], places[to] + at, &amount, 4, count * 4, !!list, list, &last));
            for (size_t i = 0; i < count; i++)
                model[to][at + i] = amount;
        } else {
            CL(usm.clSetKernelArgMemPointerINTEL(add, 0, places[to] + at));
            SET_ARG(add, 1, amount);
            CL(clEnqueueNDRangeKernel(queues[owner], add, 1, NULL, &count, NULL, !!list, list, &last));
            for (size_t i = 0; i < count; i++)
                model[to][at + i] += amount;
        }
        if (earlier)
            CL(clReleaseEvent(earlier));
    }
    CL(clWaitForEvents(1, &last));
    for (int place = 0; place < PLACES; place++) {
        copy(got, places[place], BYTES);
        CHECK(!memcmp(got, model[place], BYTES), "place %d differs from its model", place);
    }
    CHECK(!memcmp(places[0], model[0], BYTES) && !memcmp(places[1], model[1], BYTES),
          "the host does not see what the devices wrote");
}

static atomic_int is_open;

static void *open_later(void *gate)
{
    usleep(50000);
    is_open = 1;
    EQUAL(clSetUserEventStatus(gate, CL_COMPLETE), CL_SUCCESS);
    return NULL;
}

/* A blocking free waits for the commands that may use its memory, and for no others. */
static void blocking_free(cl_program program, int is_indirect)
{
    int *source = allocate(DEVICE), *result = allocate(HOST), *unrelated = allocate(SHARED);
    int **table = (int **)allocate(HOST), seven = 7;
    copy(source, &seven, sizeof seven);
    table[0] = source;

    cl_kernel follow = NEW(clCreateKernel(program, "follow", &err));
    CL(usm.clSetKernelArgMemPointerINTEL(follow, 0, result));
    CL(usm.clSetKernelArgMemPointerINTEL(follow, 1, table));
    CL(usm.clSetKernelArgMemPointerINTEL(follow, 2, (void *)16)); /* valid, since it is not followed */
    const cl_bool yes = CL_TRUE;
    if (is_indirect)
        CL(clSetKernelExecInfo(follow, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, sizeof yes, &yes));
    else
        CL(clSetKernelExecInfo(follow, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL, sizeof source, &source));
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clEnqueueNDRangeKernel(queue, follow, 1, NULL, &(size_t){1}, NULL, 1, &gate, NULL));
    CL(usm.clMemBlockingFreeINTEL(context, unrelated));

    pthread_t opener;
    is_open = 0;
    EQUAL(pthread_create(&opener, NULL, open_later, gate), 0);
    CL(usm.clMemBlockingFreeINTEL(context, source));
    EQUAL(is_open, 1);
    EQUAL(result[0], 7);
    pthread_join(opener, NULL);
}

static void buffer_over_device_memory(void)
{
    int *memory = allocate(DEVICE), nine = 9;
    cl_mem buffer = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, memory, &err));
    CL(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 8, sizeof nine, &nine, 0, NULL, NULL));
    EQUAL(word_at(memory + 2), 9);
    cl_mem other = new_buffer(sizeof nine, &(int){11});
    read_buffer(other, sizeof nine, memory + 3);
    EQUAL(word_at(memory + 3), 11);
}

int main(void)
{
    watchdog();
    device_count = open_devices(devices, COUNT(devices));
    device = devices[0];
    if (!has_extension("cl_intel_unified_shared_memory"))
        SKIP("the device cannot share memory with the host");
    for (cl_uint i = 0; i < device_count; i++)
        queues[i] = new_queue(devices[i], CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    queue = new_queue(device, 0);
    cl_platform_id platform = INFO(cl_platform_id, clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
#define FIND(name) CHECK(usm.name = clGetExtensionFunctionAddressForPlatform(platform, #name), "no " #name);
    FUNCTIONS(FIND)
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL) & 3, 3);

    const char *source = "kernel void add(global int *to, int amount) { to[get_global_id(0)] += amount; }\n"
                         "kernel void follow(global int *out, global ulong *table, global int *unused) {\n"
                         "    *out = *(global int *)table[0];\n"
                         "}";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    for (int type = 0; type < TYPES; type++)
        queries_and_refusals(type);
    random_commands(program);
    blocking_free(program, 0);
    blocking_free(program, 1);
    buffer_over_device_memory();
    return 0;
}
