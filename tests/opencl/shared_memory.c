/* Shared virtual memory: kernels follow the host's pointers, and a free waits for the last use. */
#include "support.h"

enum { NODES = 100 };

typedef struct Node {
    struct Node *next;
    cl_long value;
} Node;

static const char *source =
    "typedef struct Node { global struct Node *next; long value; } Node;\n"
    "kernel void k(global Node *node, global long *sum) {\n"
    "    for (; node; node = node->next) *sum += node->value++;\n"
    "}\n";

static atomic_int freed;

static void CL_CALLBACK free_them(cl_command_queue on, cl_uint count, void *pointers[], void *data)
{
    for (cl_uint i = 0; i < count; i++)
        clSVMFree(context, pointers[i]);
    freed = count;
}

static void linked_list(cl_svm_mem_flags flags)
{
    int is_coarse = !(flags & CL_MEM_SVM_FINE_GRAIN_BUFFER);
    size_t size = NODES * sizeof(Node);
    Node *a = clSVMAlloc(context, flags, size, 0), *b = clSVMAlloc(context, flags, size, 128);
    CHECK(a && b && (size_t)b % 128 == 0, "the allocations failed or are misaligned");
    if (is_coarse) {
        CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, a, size, 0, NULL, NULL));
        CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, b, size, 0, NULL, NULL));
    }
    for (int i = 0; i < NODES; i++) {
        a[i] = (Node){&b[i], i};
        b[i] = (Node){i + 1 < NODES ? &a[i + 1] : NULL, 1};
    }
    if (is_coarse) {
        CL(clEnqueueSVMUnmap(queue, a, 0, NULL, NULL));
        CL(clEnqueueSVMUnmap(queue, b, 0, NULL, NULL));
    }

    cl_long sum = 0, seven = 7;
    cl_mem total = new_buffer(sizeof sum, &sum);
    cl_kernel kernel = build_kernel(source, NULL);
    CL(clSetKernelArgSVMPointer(kernel, 0, &a[1]));
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof b, &b));
    SET_ARG(kernel, 1, total);
    CL(clEnqueueSVMMemFill(queue, &b[1].value, &seven, sizeof seven, sizeof seven, 0, NULL, NULL));
    launch(kernel, 1, 1);

    /* A buffer over shared memory is that memory. */
    Node seen[NODES];
    cl_mem view = NEW(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, size, b, &err));
    EQUAL(INFO(cl_bool, clGetMemObjectInfo, view, CL_MEM_USES_SVM_POINTER), CL_TRUE);
    read_buffer(view, size, seen);
    EQUAL(seen[1].value, 8);
    CL(clReleaseMemObject(view));
    read_buffer(total, sizeof sum, &sum);
    EQUAL(sum, NODES * (NODES - 1) / 2 + NODES - 1 + 6);

    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clEnqueueSVMMemcpy(queue, CL_FALSE, seen, a, size, 1, &gate, NULL));
    clSVMFree(context, a); /* the copy still owns it */
    freed = 0;
    CL(clEnqueueSVMFree(queue, 1, (void *[]){b}, free_them, NULL, 0, NULL, NULL));
    EQUAL(freed, 0);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clFinish(queue));
    EQUAL(freed, 1);
    EQUAL(seen[NODES - 1].value, NODES);
}

int main(void)
{
    watchdog();
    open_device();
    cl_ulong able = INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES);
    if (!able) {
        CHECK(!clSVMAlloc(context, 0, 4, 0), "a device without shared memory allocated some");
        EXPECT(CL_INVALID_OPERATION, clEnqueueSVMUnmap(queue, &able, 0, NULL, NULL));
        SKIP("the device cannot share memory with the host");
    }
    CHECK(!clSVMAlloc(context, 0, 0, 0), "an empty allocation succeeded");
    CHECK(!clSVMAlloc(context, 0, 4, 3), "an alignment of 3 was accepted");
    linked_list(CL_MEM_READ_WRITE);
    if (able & CL_DEVICE_SVM_FINE_GRAIN_BUFFER)
        linked_list(CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER);
    return 0;
}
