/* Running out of address space fails the call that needed it, and nothing else. */
#include "guest.h"

enum { ITEMS = 1024, MOST_OBJECTS = 1 << 20 };

/* Each work-item keeps BYTES of private data across a barrier. */
static const char *large_source =
    "kernel void k(global int *out, int n) {\n"
    "    int big[BYTES / 4];\n"
    "    for (int j = 0; j < n; j++) big[j * 97] = j + get_global_id(0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    out[get_global_id(0)] = big[(n - 1) * 97];\n"
    "}\n";

static cl_int results[ITEMS];
static cl_mem out;
static cl_kernel tiny;

static cl_kernel prepare(const char *options)
{
    cl_int n = 5;
    open_device();
    tiny = build_kernel("kernel void k(global int *out) { *out = 7; }", NULL);
    /* Its first launch loads its code, which takes memory too. */
    EQUAL(run_for_int(tiny), 7);
    cl_kernel large = build_kernel(large_source, options);
    out = new_buffer(sizeof results, results);
    SET_ARG(large, 0, out);
    SET_ARG(large, 1, n);
    return large;
}

static void expect_large_runs(cl_kernel large, size_t local)
{
    launch(large, ITEMS, local);
    read_buffer(out, sizeof results, results);
    for (int i = 0; i < ITEMS; i++)
        EQUAL(results[i], 4 + i);
}

static void no_room_for_a_group(void)
{
    cl_kernel large = prepare("-DBYTES=2000000");
    leave_room(1024 * MIB);
    launch(large, ITEMS, ITEMS);
    EXPECT(CL_MEM_OBJECT_ALLOCATION_FAILURE, clFinish(queue));
    EQUAL(run_for_int(tiny), 7);
    expect_large_runs(large, 64);
}

/* The threads take turns. */
static void room_for_one_group(void)
{
    setenv("GANTRY_CPU_THREADS", "4", 1);
    cl_kernel large = prepare("-DBYTES=2000000");
    leave_room(800 * MIB);
    expect_large_runs(large, 256);
}

static void room_in_the_pool(void)
{
    cl_kernel large = prepare("-DBYTES=1000000");
    for (int i = 0; i < 2; i++)
        CL(clReleaseMemObject(NEW(clCreateBuffer(context, 0, (50 + 20 * i) * MIB, NULL, &err))));
    leave_room(20 * MIB);
    expect_large_runs(large, 64);
}

/* 1024 work-items would be over the limit of 4 GiB for a group. */
static void group_is_chosen_to_fit(void)
{
    setenv("GANTRY_CPU_THREADS", "1", 1);
    cl_kernel large = prepare("-DBYTES=8000000");
    expect_large_runs(large, 0);
    size_t most = INFO(size_t, clGetKernelWorkGroupInfo, large, device, CL_KERNEL_WORK_GROUP_SIZE);
    CHECK(most * 8000000 <= 4096 * MIB, "the kernel claims to take %zu work-items", most);
}

static void expect_shortage(cl_int status)
{
    CHECK(status == CL_OUT_OF_HOST_MEMORY || status == CL_MEM_OBJECT_ALLOCATION_FAILURE,
          "the call that ran out of memory gave %d", status);
}

static void buffers_until_refused(size_t size)
{
    static cl_mem made[MOST_OBJECTS];
    prepare("-DBYTES=4000");
    leave_room(32 * MIB);
    for (int round = 0; round < 2; round++) {
        int count = 0;
        while ((made[count] = clCreateBuffer(context, 0, size, NULL, &err)))
            CHECK(++count < MOST_OBJECTS, "the limit does not hold");
        expect_shortage(err);
        while (count > 0)
            CL(clReleaseMemObject(made[--count]));
        EQUAL(run_for_int(tiny), 7);
    }
}

static void commands_until_refused(void)
{
    prepare("-DBYTES=4000");
    cl_kernel increment = build_kernel("kernel void k(global int *n) { *n += 1; }", NULL);
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    SET_ARG(increment, 0, out);
    leave_room(64 * MIB);
    int count = 0;
    while ((err = clEnqueueTask(queue, increment, 0, NULL, NULL)) == CL_SUCCESS)
        count++;
    expect_shortage(err);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    /* Starting the commands takes memory too, so the later ones may fail. */
    cl_int status = clFinish(queue);
    read_buffer(out, sizeof results, results);
    if (results[0] != count)
        expect_shortage(status);
    EQUAL(run_for_int(tiny), 7);
}

static void program_takes_everything(void)
{
    prepare("-DBYTES=4000");
    SET_ARG(tiny, 0, out);
    leave_room(32 * MIB);
    void **hoard = NULL;
    for (void **more; (more = malloc(sizeof *more)); hoard = more)
        *more = hoard;
    /* Each call may work or fail, but it returns. */
    for (int i = 0; i < 100; i++) {
        clCreateUserEvent(context, &err);
        clEnqueueTask(queue, tiny, 0, NULL, NULL);
        clFinish(queue);
    }
    for (void **next; hoard; hoard = next) {
        next = *hoard;
        free(hoard);
    }
    EQUAL(run_for_int(tiny), 7);
}

int main(void)
{
    watchdog();
    IN_CHILD(no_room_for_a_group());
    IN_CHILD(room_for_one_group());
    IN_CHILD(room_in_the_pool());
    IN_CHILD(group_is_chosen_to_fit());
    IN_CHILD(buffers_until_refused(8));
    IN_CHILD(buffers_until_refused(5000));
    IN_CHILD(buffers_until_refused(MIB));
    IN_CHILD(commands_until_refused());
    IN_CHILD(program_takes_everything());
    return 0;
}
