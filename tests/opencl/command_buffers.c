/* A command buffer keeps what it uses, prints at every run, takes images and shared memory, and
 * fails and exits as a plain command does. */
#include "command_buffers.h"

static cl_kernel adder;

static cl_int read_int(cl_mem buffer)
{
    cl_int value;
    read_buffer(buffer, sizeof value, &value);
    return value;
}

/* Launches that each add 1 to `total`. `*first` is the handle of the first. */
static CommandBuffer counting(cl_mem total, int launches, MutableCommand *first)
{
    CommandBuffer recording = new_command_buffer(queue);
    SET_ARG(adder, 0, total);
    SET_ARG(adder, 1, (cl_int){1});
    *first = record_launch(recording, adder, 1);
    for (int i = 1; i < launches; i++)
        record_launch(recording, adder, 1);
    CL(finalize_command_buffer(recording));
    return recording;
}

static void CL_CALLBACK set_flag(cl_mem memory, void *flag)
{
    *(atomic_int *)flag = 1;
}

static void released_objects(void)
{
    static atomic_int is_first_gone, is_second_gone;
    cl_kernel kernel = build_kernel("kernel void k(global int *out, global int *in) { *out += *in; }", NULL);
    cl_mem out = new_buffer(4, &(cl_int){0}), first = new_buffer(4, &(cl_int){5}), second = new_buffer(4, &(cl_int){70});
    CL(clSetMemObjectDestructorCallback(first, set_flag, &is_first_gone));
    CL(clSetMemObjectDestructorCallback(second, set_flag, &is_second_gone));
    cl_command_queue own = new_queue(device, 0);
    CommandBuffer recording = new_command_buffer(own);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, first);
    MutableCommand commands[4];
    for (size_t i = 0; i < COUNT(commands); i++)
        commands[i] = record_launch(recording, kernel, 1);
    CL(finalize_command_buffer(recording));
    CL(clReleaseKernel(kernel));
    CL(clReleaseMemObject(first));
    CL(clReleaseCommandQueue(own));
    for (int run = 0; run < 2; run++)
        CL(enqueue_command_buffer(1, &queue, recording, 0, NULL, NULL));
    EQUAL(read_int(out), 8 * 5);
    CHECK(!is_first_gone, "a recorded argument was destroyed");

    for (size_t i = 0; i < COUNT(commands); i++)
        UPDATE_ARG(recording, commands[i], 1, second);
    CHECK(await_flag(&is_first_gone), "an argument that was replaced everywhere is still kept");

    cl_event gate = NEW(clCreateUserEvent(context, &err)), done;
    CL(enqueue_command_buffer(0, NULL, recording, 1, &gate, &done));
    CL(clReleaseMemObject(second));
    CL(release_command_buffer(recording));
    CHECK(!is_second_gone, "the argument of a held run was destroyed");
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CL(clWaitForEvents(1, &done));
    EQUAL(read_int(out), 8 * 5 + 4 * 70);
    CHECK(await_flag(&is_second_gone), "a released command buffer still keeps its argument");
}

static void printing(void)
{
    cl_kernel printer = build_kernel("kernel void k(global int *in) { printf(\"%d,\", *in); }", NULL);
    cl_mem total = new_buffer(4, &(cl_int){0});
    CommandBuffer recording = new_command_buffer(queue);
    SET_ARG(printer, 0, total);
    SET_ARG(adder, 0, total);
    SET_ARG(adder, 1, (cl_int){1});
    for (int i = 1; i <= 10; i++)
        record_launch(recording, i % 5 ? adder : printer, 1);
    CL(finalize_command_buffer(recording));

    char text[64] = "";
    int saved = dup(STDOUT_FILENO), file = fileno(tmpfile());
    dup2(file, STDOUT_FILENO);
    replay(recording);
    replay(recording);
    CL(clFinish(queue));
    dup2(saved, STDOUT_FILENO);
    CHECK(pread(file, text, sizeof text - 1, 0) > 0 && !strcmp(text, "4,8,12,16,"), "the runs printed '%s'", text);
    CL(release_command_buffer(recording));
}

static void images(void)
{
    cl_kernel filter = build_kernel("kernel void k(global int *out, image2d_t in) { const sampler_t linear = CLK_FILTER_LINEAR;"
                                    "  *out += 2 * read_imagef(in, linear, (float2)(1, 0.5f)).x; }", NULL);
    float pixels[256] = {3, 0, [128] = 3}, six[4] = {6};
    cl_mem image = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_R, CL_FLOAT}, 128, 2, 0, pixels, &err));
    cl_mem out = new_buffer(4, &(cl_int){0});
    CommandBuffer recording = new_command_buffer(queue);
    CL(record_fill_image(recording, NULL, NULL, image, six, (size_t[]){1, 0, 0}, (size_t[]){1, 2, 1}, UNNAMED));
    SET_ARG(filter, 0, out);
    SET_ARG(filter, 1, image);
    for (int i = 0; i < 4; i++)
        record_launch(recording, filter, 1);
    CL(finalize_command_buffer(recording));
    CL(clReleaseMemObject(image));
    for (int run = 1; run <= 2; run++) {
        replay(recording);
        EQUAL(read_int(out), run * 4 * (3 + 6));
    }
    CL(release_command_buffer(recording));
}

/* The memory is mapped while the commands are recorded, and not while they run. */
static void shared_memory(void)
{
    cl_int *first = clSVMAlloc(context, 0, 4, 0), *second = clSVMAlloc(context, 0, 4, 0), result = 0;
    CL(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, first, 4, 0, NULL, NULL));
    CommandBuffer recording = new_command_buffer(queue);
    CL(record_svm_fill(recording, NULL, NULL, first, &(cl_int){10}, 4, 4, UNNAMED));
    CL(clSetKernelArgSVMPointer(adder, 0, first));
    SET_ARG(adder, 1, (cl_int){1});
    MutableCommand command;
    for (int i = 0; i < 4; i++)
        command = record_launch(recording, adder, 1);
    CL(record_svm_copy(recording, NULL, NULL, &result, first, 4, UNNAMED));
    CL(finalize_command_buffer(recording));
    CL(clEnqueueSVMUnmap(queue, first, 0, NULL, NULL));
    replay(recording);
    CL(clFinish(queue));
    EQUAL(result, 14);

    clSVMFree(context, first);
    CL(clEnqueueSVMMemFill(queue, second, &(cl_int){20}, 4, 4, 0, NULL, NULL));
    CL(update(recording, (Update){.command = command, .svm_count = 1, .svm_arguments = &(NewArgument){0, 0, second}}));
    replay(recording);
    CL(clFinish(queue));
    EQUAL(result, 13);
    CL(clEnqueueSVMMemcpy(queue, CL_TRUE, &result, second, 4, 0, NULL, NULL));
    EQUAL(result, 21);
    CL(release_command_buffer(recording));
}

static void *open_later(void *gate)
{
    usleep(50 * 1000);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void blocking_free_waits_for_a_run(void)
{
    cl_platform_id platform = INFO(cl_platform_id, clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    void *(*allocate)(cl_context, const cl_ulong *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clHostMemAllocINTEL");
    cl_int (*free_blocking)(cl_context, void *) = clGetExtensionFunctionAddressForPlatform(platform, "clMemBlockingFreeINTEL");
    MutableCommand command;
    CommandBuffer recording = counting(new_buffer(4, &(cl_int){0}), 4, &command);
    void *memory = NEW(allocate(context, NULL, 4, 0, &err));
    CL(update(recording, (Update){.command = command, .svm_count = 1, .svm_arguments = &(NewArgument){0, 0, memory}}));
    cl_event gate = NEW(clCreateUserEvent(context, &err)), done;
    CL(enqueue_command_buffer(0, NULL, recording, 1, &gate, &done));
    pthread_t opener;
    pthread_create(&opener, NULL, open_later, gate);
    CL(free_blocking(context, memory));
    EQUAL(status_of(done), CL_COMPLETE);
    pthread_join(opener, NULL);
    CL(release_command_buffer(recording));
}

static void refused_updates_change_nothing(void)
{
    MutableCommand command, foreign;
    cl_mem total = new_buffer(4, &(cl_int){0});
    CommandBuffer recording = counting(total, 4, &command), other = counting(total, 1, &foreign);
    Update good = {.command = command, .argument_count = 1, .arguments = &(NewArgument){1, 4, &(cl_int){100}}};
    const struct {
        cl_int code;
        Update change;
    } bad[] = {
        {INVALID_MUTABLE_COMMAND, {.command = foreign}},
        {CL_INVALID_ARG_SIZE, {.command = command, .argument_count = 1, .arguments = &(NewArgument){1, 2, "x"}}},
        {CL_INVALID_VALUE, {.command = command, .argument_count = 1}},
        {CL_INVALID_OPERATION, {.command = command, .dimensions = 2}},
        {CL_INVALID_OPERATION, {.command = command, .global = &(size_t){3}, .local = &(size_t){2}}},
        {CL_INVALID_WORK_GROUP_SIZE, {.command = command, .global = &(size_t){1 << 20}, .local = &(size_t){1 << 20}}},
    };
    for (size_t i = 0; i < COUNT(bad); i++)
        EXPECT(bad[i].code, update_commands(recording, 2, (cl_uint[]){0, 0}, (const Update *[]){&good, &bad[i].change}));
    replay(recording);
    EQUAL(read_int(total), 4);

    CL(update(recording, (Update){.command = command, .global = &(size_t){0}}));
    replay(recording);
    EQUAL(read_int(total), 4 + 3);
    CL(release_command_buffer(recording));
    CL(release_command_buffer(other));
}

/* It is longer than one graph. */
static void long_recording(void)
{
    MutableCommand first;
    int launches = scaled(5000, 260);
    cl_mem total = new_buffer(4, &(cl_int){0});
    CommandBuffer recording = counting(total, launches, &first);
    replay(recording);
    UPDATE_ARG(recording, first, 1, (cl_int){1000});
    replay(recording);
    EQUAL(read_int(total), 2 * launches + 999);
    CL(release_command_buffer(recording));
}

static void failure_and_exit(void)
{
    MutableCommand first;
    cl_mem total = new_buffer(4, &(cl_int){0});
    CommandBuffer recording = counting(total, 4, &first);
    cl_event gate = NEW(clCreateUserEvent(context, &err)), done;
    CL(enqueue_command_buffer(0, NULL, recording, 1, &gate, &done));
    replay(recording);
    CL(clSetUserEventStatus(gate, -1));
    CHECK(clFinish(queue) < 0 && status_of(done) < 0, "a run after a failed event succeeded");
    EQUAL(read_int(total), 0);
    replay(recording);
    EQUAL(read_int(total), 4);

    /* At exit, some runs are on the device and one is held back for ever. */
    for (int run = 0; run < 50; run++)
        replay(recording);
    gate = NEW(clCreateUserEvent(context, &err));
    CL(enqueue_command_buffer(0, NULL, recording, 1, &gate, NULL));
    step = "exit with unfinished runs";
    alarm(PROMPTLY);
}

int main(void)
{
    watchdog();
    open_device();
    adder = build_kernel("kernel void k(global int *out, int more) { *out += more; }", NULL);
    released_objects();
    printing();
    images();
    shared_memory();
    blocking_free_waits_for_a_run();
    refused_updates_change_nothing();
    long_recording();
    failure_and_exit();
    return 0;
}
