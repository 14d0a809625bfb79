/* A bad argument gets the specification's code from the call itself, and the context's callback
 * gets one sentence that names the call, the argument and its value. */
#include "support.h"

static char heard[1024];
static int sentences;

static void CL_CALLBACK on_error(const char *text, const void *binary, size_t size, void *data)
{
    snprintf(heard, sizeof heard, "%s", text);
    sentences++;
    cl_uint devices; /* no lock is held, so the callback may use the API */
    clGetContextInfo(context, CL_CONTEXT_NUM_DEVICES, sizeof devices, &devices, NULL);
}

static void expect_sentence(const char *call, const char *part)
{
    CHECK(sentences == 1, "%s gave %d sentences", call, sentences);
    CHECK(!strncmp(heard, call, strcspn(call, "(")), "\"%s\" does not name %s", heard, call);
    CONTAINS(heard, part);
    sentences = 0;
}

#define FAILS(code, part, call) (EXPECT(code, call), CONTAINS(heard, #code), expect_sentence(#call, part))
#define MAKES_NOTHING(code, part, call) (REFUSED(code, call), expect_sentence(#call, part))

static char host[256];

static void creation(void)
{
    cl_queue_properties twice[] = {CL_QUEUE_PROPERTIES, 0, CL_QUEUE_PROPERTIES, 0, 0};
    MAKES_NOTHING(CL_INVALID_VALUE, "more than once",
                  clCreateCommandQueueWithProperties(context, device, twice, &err));
    MAKES_NOTHING(CL_INVALID_DEVICE, "device", clCreateCommandQueue(context, (void *)queue, 0, &err));
    MAKES_NOTHING(CL_INVALID_BUFFER_SIZE, "size is 0", clCreateBuffer(context, 0, 0, NULL, &err));
    MAKES_NOTHING(CL_INVALID_BUFFER_SIZE, "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
                  clCreateBuffer(context, 0, SIZE_MAX, NULL, &err));
    MAKES_NOTHING(CL_INVALID_HOST_PTR, "host_ptr", clCreateBuffer(context, 0, 4, host, &err));
    MAKES_NOTHING(CL_INVALID_HOST_PTR, "host_ptr",
                  clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4, NULL, &err));
    MAKES_NOTHING(CL_INVALID_VALUE, "flags",
                  clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, NULL, &err));
    MAKES_NOTHING(CL_INVALID_OPERATION, "pipes", clCreatePipe(context, 0, 4, 4, NULL, &err));
    MAKES_NOTHING(CL_INVALID_VALUE, "count", clCreateProgramWithSource(context, 0, NULL, NULL, &err));
}

static void transfers(cl_mem buffer)
{
    FAILS(CL_INVALID_VALUE, "offset 250",
          clEnqueueReadBuffer(queue, buffer, CL_TRUE, 250, 7, host, 0, NULL, NULL));
    FAILS(CL_INVALID_VALUE, "offset",
          clEnqueueReadBuffer(queue, buffer, CL_TRUE, SIZE_MAX, 2, host, 0, NULL, NULL));
    FAILS(CL_INVALID_VALUE, "ptr is NULL",
          clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4, NULL, 0, NULL, NULL));
    FAILS(CL_INVALID_MEM_OBJECT, "buffer",
          clEnqueueReadBuffer(queue, (void *)context, CL_TRUE, 0, 4, host, 0, NULL, NULL));
    FAILS(CL_INVALID_EVENT_WAIT_LIST, "count is 2",
          clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, host, 2, NULL, NULL));
    FAILS(CL_INVALID_EVENT_WAIT_LIST, "[0]",
          clEnqueueMarkerWithWaitList(queue, 1, (cl_event[]){(void *)buffer}, NULL));
    FAILS(CL_INVALID_VALUE, "pattern_size",
          clEnqueueFillBuffer(queue, buffer, host, 3, 0, 6, 0, NULL, NULL));
    FAILS(CL_INVALID_VALUE, "mapped_ptr", clEnqueueUnmapMemObject(queue, buffer, host, 0, NULL, NULL));
    FAILS(CL_INVALID_VALUE, "param_value_size is 1",
          clGetMemObjectInfo(buffer, CL_MEM_SIZE, 1, host, NULL));
    FAILS(CL_INVALID_VALUE, "0x1234", clGetMemObjectInfo(buffer, 0x1234, 0, NULL, NULL));
    MAKES_NOTHING(CL_MISALIGNED_SUB_BUFFER_OFFSET, "origin",
                  clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){.origin = 1, .size = 4}, &err));

    cl_mem hidden = NEW(clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 4, NULL, &err));
    FAILS(CL_INVALID_OPERATION, "CL_MEM_HOST_NO_ACCESS",
          clEnqueueReadBuffer(queue, hidden, CL_TRUE, 0, 4, host, 0, NULL, NULL));

    cl_context other = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    cl_mem foreign = NEW(clCreateBuffer(other, 0, 4, NULL, &err));
    cl_event gate = NEW(clCreateUserEvent(other, &err));
    FAILS(CL_INVALID_CONTEXT, "dst_buffer",
          clEnqueueCopyBuffer(queue, buffer, foreign, 0, 0, 4, 0, NULL, NULL));
    FAILS(CL_INVALID_CONTEXT, "event_wait_list", clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
}

static void kernels(cl_mem buffer)
{
    const char *source = "kernel void k(global int *out, int n, local int *scratch)"
                         "{ scratch[0] = n; barrier(CLK_LOCAL_MEM_FENCE); *out = scratch[0]; }";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    MAKES_NOTHING(CL_INVALID_PROGRAM_EXECUTABLE, "built", clCreateKernel(program, "k", &err));
    FAILS(CL_INVALID_BUILD_OPTIONS, "-nonsense", clBuildProgram(program, 0, NULL, "-nonsense", NULL, NULL));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    MAKES_NOTHING(CL_INVALID_KERNEL_NAME, "missing", clCreateKernel(program, "missing", &err));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    FAILS(CL_INVALID_OPERATION, "kernel", clBuildProgram(program, 0, NULL, NULL, NULL, NULL));

    FAILS(CL_INVALID_ARG_INDEX, "arg_index is 3", clSetKernelArg(kernel, 3, 4, host));
    FAILS(CL_INVALID_ARG_SIZE, "arg_size is 8", clSetKernelArg(kernel, 1, 8, host));
    FAILS(CL_INVALID_ARG_VALUE, "NULL", clSetKernelArg(kernel, 1, 4, NULL));
    FAILS(CL_INVALID_ARG_VALUE, "local", clSetKernelArg(kernel, 2, 4, host));
    FAILS(CL_INVALID_MEM_OBJECT, "arg_value", clSetKernelArg(kernel, 0, sizeof queue, &queue));

    size_t one = 1, huge = SIZE_MAX;
    SET_ARG(kernel, 0, buffer);
    CL(clSetKernelArg(kernel, 2, (size_t)1 << 40, NULL));
    FAILS(CL_INVALID_KERNEL_ARGS, "argument 1 (n)",
          clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clSetKernelArg(kernel, 1, 4, host));
    FAILS(CL_OUT_OF_RESOURCES, "local memory",
          clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    CL(clSetKernelArg(kernel, 2, 4, NULL));
    FAILS(CL_INVALID_WORK_DIMENSION, "work_dim is 4",
          clEnqueueNDRangeKernel(queue, kernel, 4, NULL, &one, NULL, 0, NULL, NULL));
    FAILS(CL_INVALID_GLOBAL_OFFSET, "global_work_offset",
          clEnqueueNDRangeKernel(queue, kernel, 1, &huge, (size_t[]){2}, NULL, 0, NULL, NULL));
    size_t too_wide = 2 * INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    FAILS(CL_INVALID_WORK_GROUP_SIZE, "local_work_size",
          clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &too_wide, &too_wide, 0, NULL, NULL));
}

static void CL_CALLBACK release_program(cl_program program, void *data)
{
    CL(clReleaseProgram(program));
}

static void program_released_during_its_build(void)
{
    const char *source = "kernel void k(void) { mistake; }";
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    FAILS(CL_BUILD_PROGRAM_FAILURE, "mistake", clBuildProgram(program, 0, NULL, NULL, release_program, NULL));
}

static void events(void)
{
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    FAILS(CL_INVALID_VALUE, "execution_status", clSetUserEventStatus(gate, CL_RUNNING));
    CL(clSetUserEventStatus(gate, -7));
    FAILS(CL_INVALID_OPERATION, "already", clSetUserEventStatus(gate, CL_COMPLETE));
    FAILS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "-7", clWaitForEvents(1, &gate));
    FAILS(CL_PROFILING_INFO_NOT_AVAILABLE, "user event",
          clGetEventProfilingInfo(gate, CL_PROFILING_COMMAND_END, 8, host, NULL));
}

int main(void)
{
    watchdog();
    device = first_device();
    context = NEW(clCreateContext(NULL, 1, &device, on_error, NULL, &err));
    queue = new_queue(device, 0);
    cl_mem buffer = new_buffer(sizeof host, host);
    creation();
    transfers(buffer);
    kernels(buffer);
    program_released_during_its_build();
    events();
    CL(clFinish(queue));
    EQUAL(sentences, 0);
    return 0;
}
