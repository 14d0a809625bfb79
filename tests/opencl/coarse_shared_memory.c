/* Coarse-grained shared memory may lie on the device. Whatever mixture of maps, copies, fills and
 * kernels touches it, each sees what the one before has left. */
#include "support.h"

enum { STEPS = 150, MANY = 3000 };

static cl_kernel increment;

static void *allocate(size_t size, cl_uint alignment)
{
    void *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, size, alignment);
    CHECK(memory, "cannot allocate %zu bytes", size);
    return memory;
}

static void map(void *memory, size_t size, cl_map_flags flags)
{
    CL(clEnqueueSVMMap(queue, CL_TRUE, flags, memory, size, 0, NULL, NULL));
}

static void unmap(void *memory)
{
    CL(clEnqueueSVMUnmap(queue, memory, 0, NULL, NULL));
}

static void random_steps(size_t size)
{
    unsigned char *shared = allocate(size, 0), *model = calloc(size, 1), *host = malloc(size);
    cl_mem view = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, shared, &err));
    CL(clEnqueueSVMMemFill(queue, shared, "", 1, size, 0, NULL, NULL));
    for (int number = 0; number < STEPS; number++) {
        size_t start = random_below(size), length = 1 + random_below(size - start);
        unsigned char *part = shared + start, *expected = model + start, byte = number;
        switch (random_below(8)) {
        case 0:
            length = length > 256 ? 256 : length;
            CL(clSetKernelArgSVMPointer(increment, 0, part));
            launch(increment, length, 0);
            for (size_t i = 0; i < length; i++)
                expected[i]++;
            break;
        case 1:
            CL(clEnqueueSVMMemFill(queue, part, &byte, 1, length, 0, NULL, NULL));
            memset(expected, byte, length);
            break;
        case 2:
            map(part, length, CL_MAP_READ);
            CHECK(memcmp(part, expected, length) == 0, "step %d: a map has old bytes", number);
            unmap(part);
            break;
        case 3:
            map(part, length, CL_MAP_WRITE);
            part[length / 2] = expected[length / 2] = byte;
            unmap(part);
            break;
        case 4:
            map(part, length, CL_MAP_WRITE_INVALIDATE_REGION);
            memset(part, byte, length);
            memset(expected, byte, length);
            unmap(part);
            break;
        case 5: /* A copy into a range that is mapped for writing survives the unmap. */
            memset(expected, byte, length);
            map(part, length, CL_MAP_READ | CL_MAP_WRITE);
            CL(clEnqueueSVMMemcpy(queue, CL_TRUE, part, expected, length, 0, NULL, NULL));
            CHECK(memcmp(part, expected, length) == 0, "step %d: a copy missed the map", number);
            unmap(part);
            break;
        case 6: {
            unsigned char *mapped = NEW(clEnqueueMapBuffer(queue, view, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                                           start, length, 0, NULL, NULL, &err));
            CHECK(mapped == part && memcmp(part, expected, length) == 0, "step %d: the buffer differs", number);
            part[0] = expected[0] = byte;
            CL(clEnqueueUnmapMemObject(queue, view, mapped, 0, NULL, NULL));
            break;
        }
        case 7:
            CL(clEnqueueSVMMemcpy(queue, CL_TRUE, host, part, length, 0, NULL, NULL));
            CHECK(memcmp(host, expected, length) == 0, "step %d: a copy has old bytes", number);
        }
    }
    read_buffer(view, size, host);
    CHECK(memcmp(host, model, size) == 0, "%zu bytes end up wrong", size);
    CL(clReleaseMemObject(view));
    clSVMFree(context, shared);
    free(model);
    free(host);
}

/* The kernel is told only of the first node. */
static void linked_list(void)
{
    struct node { struct node *next; cl_long value; } *head = NULL;
    for (int i = 1; i <= MANY; i++) {
        struct node *node = allocate(sizeof *node, 0);
        map(node, sizeof *node, CL_MAP_WRITE);
        *node = (struct node){head, i};
        unmap(node);
        head = node;
    }
    cl_kernel sum = build_kernel("typedef struct node { global struct node *next; long value; } node;"
                                 "kernel void k(global node *head) {"
                                 "  for (global node *n = head->next; n; n = n->next) head->value += n->value; }", "");
    CL(clSetKernelArgSVMPointer(sum, 0, head));
    launch(sum, 1, 0);
    for (int i = MANY; head; i--) {
        struct node *node = head;
        map(node, sizeof *node, CL_MAP_READ);
        EQUAL(node->value, i == MANY ? MANY * (MANY + 1) / 2 : i);
        head = node->next;
        unmap(node);
        CL(clEnqueueSVMFree(queue, 1, (void *[]){node}, NULL, NULL, 0, NULL, NULL));
    }
    CL(clFinish(queue));
}

/* A command may name shared memory where it takes any pointer of the host's. */
static void as_a_host_pointer(void)
{
    cl_int value = 42, *shared = allocate(sizeof value, 1 << 16);
    EQUAL((uintptr_t)shared % (1 << 16), 0);
    read_buffer(new_buffer(sizeof value, &value), sizeof value, shared);
    map(shared, sizeof value, CL_MAP_READ);
    EQUAL(*shared, 42);
    unmap(shared);
}

static void pointer_past_the_end(void)
{
    enum { LENGTH = 10 };
    cl_int *shared = allocate(LENGTH * sizeof *shared, 0);
    cl_kernel kernel = build_kernel("kernel void k(global int *p, global int *end) { while (p < end) *p++ = 7; }", "");
    CL(clSetKernelArgSVMPointer(kernel, 0, shared));
    CL(clSetKernelArgSVMPointer(kernel, 1, shared + LENGTH));
    launch(kernel, 1, 0);
    map(shared, LENGTH * sizeof *shared, CL_MAP_READ);
    EQUAL(shared[LENGTH - 1], 7);
    unmap(shared);
}

/* Every device sees the memory through a buffer, even one that has no shared virtual memory. */
static void seen_by_every_device(void)
{
    cl_device_id devices[8];
    cl_uint count = open_devices(devices, COUNT(devices));
    cl_int value = 7, *shared = allocate(sizeof value, 0);
    CL(clEnqueueSVMMemcpy(new_queue(device, 0), CL_TRUE, shared, &value, sizeof value, 0, NULL, NULL));
    cl_mem view = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof value, shared, &err));
    for (cl_uint i = 0; i < count; i++) {
        queue = new_queue(devices[i], 0);
        value = 0;
        read_buffer(view, sizeof value, &value);
        EQUAL(value, 7);
    }
}

int main(void)
{
    watchdog();
    open_device();
    if (!INFO(cl_bitfield, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES))
        SKIP("the device has no shared virtual memory");
    increment = build_kernel("kernel void k(global uchar *p) { p[get_global_id(0)]++; }", "");
    random_steps(1000);
    random_steps(400000);
    random_steps(scaled(5 << 20, 600000));
    linked_list();
    as_a_host_pointer();
    pointer_past_the_end();
    seen_by_every_device();
    return 0;
}
