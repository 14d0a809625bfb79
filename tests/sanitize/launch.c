/* Usage: launch FILE. Runs each kernel once, with arguments that depend on their names, and checks that
 * no write has landed outside a sub-buffer. */
#include "../opencl/support.h"

enum { ITEMS = 128, GROUP = 64, BYTES = ITEMS * sizeof(int) };

static int zeros[3 * ITEMS];
static cl_mem objects[8];
static size_t object_count;
static void *shared, *freed;

static cl_mem keep(cl_mem object)
{
    return objects[object_count++] = object;
}

static cl_mem image(cl_mem_flags flags)
{
    const cl_image_format format = {CL_RGBA, CL_SIGNED_INT8};
    const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    return keep(NEW(clCreateImage(context, flags | CL_MEM_COPY_HOST_PTR, &format, &shape, zeros, &err)));
}

static cl_mem object_named(const char *name, cl_mem parent)
{
    const cl_buffer_region middle = {BYTES, BYTES / 2};
    void *pointers[] = {shared, freed, (void *)0x123400000};
    if (!strcmp(name, "null"))
        return NULL;
    if (!strcmp(name, "alias"))
        return objects[0];
    if (!strcmp(name, "picture") || !strcmp(name, "canvas"))
        return image(*name == 'p' ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY);
    if (!strcmp(name, "part"))
        return keep(NEW(clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &middle, &err)));
    if (!strcmp(name, "pointers"))
        return keep(new_buffer(sizeof pointers, pointers));
    if (!strcmp(name, "fresh"))
        return keep(NEW(clCreateBuffer(context, 0, BYTES, NULL, &err)));
    cl_mem_flags access = strcmp(name, "fixed") ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY;
    return keep(NEW(clCreateBuffer(context, access | CL_MEM_COPY_HOST_PTR, BYTES, zeros, &err)));
}

static void run(cl_kernel kernel, cl_mem parent)
{
    for (cl_uint i = 0; i < INFO(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS); i++) {
        const char *name = INFO_TEXT(clGetKernelArgInfo, kernel, i, CL_KERNEL_ARG_NAME);
        if (!strcmp(name, "n")) {
            SET_ARG(kernel, i, (int){ITEMS});
        } else if (!strcmp(name, "scratch")) {
            CL(clSetKernelArg(kernel, i, GROUP * sizeof(int), NULL));
        } else if (!strcmp(name, "shared") || !strcmp(name, "freed")) {
            CL(clSetKernelArgSVMPointer(kernel, i, *name == 's' ? shared : freed));
        } else {
            cl_mem object = object_named(name, parent);
            SET_ARG(kernel, i, object);
        }
    }
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    launch(kernel, ITEMS, GROUP);
    CL(clFinish(queue));
    while (object_count)
        CL(clReleaseMemObject(objects[--object_count]));
    CL(clReleaseKernel(kernel));
}

int main(int count, char **words)
{
    static char source[1 << 16];
    FILE *file = count == 2 ? fopen(words[1], "r") : NULL;
    CHECK(file && fread(source, 1, sizeof source - 1, file), "usage: launch FILE");
    open_device();
    cl_program program = build(source, "-cl-kernel-arg-info");
    cl_kernel kernels[100];
    cl_uint kernel_count;
    CL(clCreateKernelsInProgram(program, COUNT(kernels), kernels, &kernel_count));

    shared = clSVMAlloc(context, 0, BYTES, 0);
    freed = clSVMAlloc(context, 0, BYTES, 0);
    clSVMFree(context, freed);
    cl_mem parent = new_buffer(sizeof zeros, zeros);
    for (cl_uint i = 0; i < kernel_count; i++)
        run(kernels[i], parent);
    int after[COUNT(zeros)];
    read_buffer(parent, sizeof after, after);
    for (size_t i = ITEMS + ITEMS / 2; i < COUNT(after); i++)
        EQUAL(after[i], 0);

    clSVMFree(context, shared);
    CL(clReleaseMemObject(parent));
    CL(clReleaseProgram(program));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
    puts("ended well");
    return 0;
}
