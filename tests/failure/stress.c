/* Sixteen threads enqueue, wait and release at random while hooks fail. Every read must be right or
 * report an error, and memory, threads and files must stay level. Usage: stress [COMMANDS] */
#include "../opencl/support.h"
#include <dirent.h>
#include <malloc.h>

enum { THREADS = 16, ROUNDS = 4, ITEMS = 16, MAX_DEVICES = 8 };

static const char *source = "kernel void add(global int *sum, int term) { sum[get_global_id(0)] += term; }";

static cl_device_id devices[MAX_DEVICES];
static cl_uint device_count;
static cl_program program;
static long commands_each;
static atomic_long right_reads, failed_batches, callbacks_due;

static void CL_CALLBACK count_event(cl_event event, cl_int status, void *unused) { callbacks_due--; }
static void CL_CALLBACK count_buffer(cl_mem buffer, void *unused) { callbacks_due--; }

/* A chain of launches over two queues, then a read. Returns how many commands it enqueued. */
static int run_batch(cl_command_queue queues[2], cl_kernel kernel, unsigned *seed) {
    int sums[ITEMS], expected = 0, launches = 1 + rand_r(seed) % 40, commands = 2;
    size_t items = ITEMS;
    cl_event last = NULL, next;
    cl_mem buffer = NEW(clCreateBuffer(context, 0, sizeof sums, NULL, &err));
    callbacks_due++;
    CL(clSetMemObjectDestructorCallback(buffer, count_buffer, NULL));
    SET_ARG(kernel, 0, buffer);

    cl_int error = clEnqueueFillBuffer(queues[0], buffer, &expected, 4, 0, sizeof sums, 0, NULL, &last);
    for (int term = 1; term <= launches && !error; term++, commands++) {
        SET_ARG(kernel, 1, term);
        cl_command_queue chosen = queues[rand_r(seed) % 8 == 0];
        error = clEnqueueNDRangeKernel(chosen, kernel, 1, NULL, &items, NULL, 1, &last, &next);
        if (!error) {
            CL(clReleaseEvent(last));
            last = next;
            expected += term;
        }
    }
    if (!error && rand_r(seed) % 4 == 0) {
        callbacks_due++;
        CL(clSetEventCallback(last, CL_COMPLETE, count_event, NULL));
    }
    if (!error && rand_r(seed) % 4 != 0) {
        error = clEnqueueReadBuffer(queues[1], buffer, CL_TRUE, 0, sizeof sums, sums, 1, &last, NULL);
        for (int i = 0; i < ITEMS && !error; i++)
            CHECK(sums[i] == expected, "read %d with no error, expected %d", sums[i], expected);
        right_reads += !error;
    }
    CL(clReleaseMemObject(buffer));
    if (last)
        CL(clReleaseEvent(last));
    if (error) {
        failed_batches++;
        clFinish(queues[0]);
        clFinish(queues[1]);
    }
    return commands;
}

static void *run_thread(void *start) {
    unsigned seed = (unsigned)(size_t)start;
    cl_kernel kernel = NEW(clCreateKernel(program, "add", &err));
    for (long done = 0; done < commands_each;) {
        cl_command_queue queues[2];
        for (int i = 0; i < 2; i++) {
            cl_queue_properties order = rand_r(&seed) % 2 * CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
            cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, order, 0};
            cl_device_id chosen = devices[rand_r(&seed) % device_count];
            queues[i] = NEW(clCreateCommandQueueWithProperties(context, chosen, properties, &err));
        }
        for (int batch = 0; batch < 50 && done < commands_each; batch++)
            done += run_batch(queues, kernel, &seed);
        CL(clReleaseCommandQueue(queues[0]));
        CL(clReleaseCommandQueue(queues[1]));
    }
    CL(clReleaseKernel(kernel));
    return NULL;
}

static long count_entries(const char *path) {
    long count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

struct usage {
    long heap_kib, threads, files;
};

static struct usage run_round(int round) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_thread, (void *)(round * THREADS + i));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int tries = 0; callbacks_due > 0; tries++) {
        CHECK(tries < 60000, "%ld callbacks never ran", callbacks_due);
        usleep(1000);
    }
    sleep(1); /* idle helper threads end */
    struct usage usage = {mallinfo2().uordblks >> 10, count_entries("/proc/self/task"),
                          count_entries("/proc/self/fd")};
    printf("round %d: heap %ld KiB, %ld threads, %ld files\n", round, usage.heap_kib, usage.threads, usage.files);
    return usage;
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    commands_each = (argc > 1 ? atol(argv[1]) : 1000000) / THREADS / ROUNDS;
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &device_count));
    context = NEW(clCreateContext(NULL, device_count, devices, NULL, NULL, &err));
    program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, "", NULL, NULL));

    struct usage first = run_round(0), last = first;
    for (int round = 1; round < ROUNDS; round++)
        last = run_round(round);
    printf("%ld reads were right, and %ld batches reported an error\n", right_reads, failed_batches);
    CHECK(right_reads > 0 && failed_batches > 0, "the run did not mix success and failure");
    CHECK(callbacks_due == 0, "%ld callbacks ran twice", -callbacks_due);
    /* Each device keeps a spare queue for each thread that has moved a buffer at the same time. */
    CHECK(last.threads <= first.threads + 2 * THREADS, "threads pile up");
    CHECK(last.heap_kib <= first.heap_kib + 1024, "memory piles up");
    CHECK(last.files <= first.files, "files pile up");
    return 0;
}
