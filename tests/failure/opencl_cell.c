/* One cell of the fault matrix, as an OpenCL application. Usage: opencl_cell NEXT
 *
 * A victim thread works on the first fault device and then does what NEXT says. An exit handler
 * works on a healthy device. Each reports on a line of its own, which matrix.py judges. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 64, OWN_STATUS = 7, NO_DEVICE = CL_DEVICE_NOT_FOUND };

#define REPORT(...) dprintf(STDOUT_FILENO, __VA_ARGS__)
/* Each leaves the function with the first error. */
#define TRY(call) \
    if ((work->error = (call)) != CL_SUCCESS) \
        return
#define MAKE(object, call) \
    if (object = (call), work->error != CL_SUCCESS) \
        return

static const char *source =
    "kernel void add(global int *sum, global const int *term) {"
    "    sum[get_global_id(0)] += term[get_global_id(0)];"
    "}";

struct work {
    cl_int error;
    cl_context context;
    cl_command_queue queues[2];
    cl_program program;
    cl_kernel kernel;
    cl_mem sum, term;
    cl_event events[3];
    int terms[ITEMS], sums[ITEMS];
};

static const char *next;
static struct work victim;
static atomic_int has_enqueued, is_done;

static int next_is(const char *name) { return strcmp(next, name) == 0; }

static cl_int find_device(const char *name, cl_device_type type, cl_device_id *found) {
    cl_platform_id platform;
    cl_device_id devices[8];
    cl_uint count;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, type, 8, devices, &count))
        return NO_DEVICE;
    for (cl_uint i = 0; i < count; i++) {
        char own_name[256] = "";
        clGetDeviceInfo(devices[i], CL_DEVICE_NAME, sizeof own_name, own_name, NULL);
        if (strstr(own_name, name)) {
            *found = devices[i];
            return CL_SUCCESS;
        }
    }
    return NO_DEVICE;
}

/* Between them, these calls reach every hook that an OpenCL program can. */
static void enqueue_work(struct work *work, const char *name, cl_device_type type) {
    cl_device_id device;
    cl_int *error = &work->error;
    cl_queue_properties timed[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    size_t items = ITEMS, bytes = sizeof work->sums;
    int start = 1000;
    for (int i = 0; i < ITEMS; i++)
        work->terms[i] = i;

    TRY(find_device(name, type, &device));
    MAKE(work->context, clCreateContext(NULL, 1, &device, NULL, NULL, error));
    for (int i = 0; i < 2; i++)
        MAKE(work->queues[i], clCreateCommandQueueWithProperties(work->context, device, timed, error));
    MAKE(work->sum, clCreateBuffer(work->context, 0, bytes, NULL, error));
    MAKE(work->term, clCreateBuffer(work->context, 0, bytes, NULL, error));
    MAKE(work->program, clCreateProgramWithSource(work->context, 1, &source, NULL, error));
    TRY(clBuildProgram(work->program, 0, NULL, "", NULL, NULL));
    MAKE(work->kernel, clCreateKernel(work->program, "add", error));
    TRY(clSetKernelArg(work->kernel, 0, sizeof(cl_mem), &work->sum));
    TRY(clSetKernelArg(work->kernel, 1, sizeof(cl_mem), &work->term));

    /* The gate keeps each command unfinished when the next arrives, so that no hook is skipped. */
    cl_command_queue first = work->queues[0], second = work->queues[1];
    cl_event *events = work->events, gate;
    MAKE(gate, clCreateUserEvent(work->context, error));
    *error = clEnqueueFillBuffer(first, work->sum, &start, sizeof start, 0, bytes, 1, &gate, NULL);
    if (!*error)
        *error = clEnqueueWriteBuffer(first, work->term, 0, 0, bytes, work->terms, 0, NULL, events);
    if (!*error)
        *error = clEnqueueNDRangeKernel(first, work->kernel, 1, NULL, &items, NULL, 0, NULL, events + 1);
    if (!*error)
        *error = clEnqueueNDRangeKernel(second, work->kernel, 1, NULL, &items, NULL, 1, events + 1, events + 2);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clReleaseEvent(gate);
}

static void collect(struct work *work) {
    cl_ulong end;
    TRY(work->error);
    TRY(clEnqueueReadBuffer(work->queues[1], work->sum, CL_TRUE, 0, sizeof work->sums, work->sums, 0,
                            NULL, NULL));
    for (int i = 0; i < ITEMS; i++) {
        if (work->sums[i] != 1000 + 2 * i)
            REPORT("WRONG result with no error\n");
    }
    TRY(clWaitForEvents(3, work->events));
    TRY(clGetEventProfilingInfo(work->events[2], CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
}

static void finish(struct work *work) {
    for (int i = 0; i < 2; i++) {
        cl_int error = work->queues[i] ? clFinish(work->queues[i]) : CL_SUCCESS;
        work->error = work->error ? work->error : error;
    }
}

static void release(struct work *work) {
    /* Null handles are refused with an error, which does not matter here. */
    for (int i = 0; i < 3; i++)
        clReleaseEvent(work->events[i]);
    clReleaseMemObject(work->sum);
    clReleaseMemObject(work->term);
    clReleaseKernel(work->kernel);
    clReleaseProgram(work->program);
    for (int i = 0; i < 2; i++) {
        cl_command_queue queue = work->queues[i];
        work->queues[i] = NULL;
        clReleaseCommandQueue(queue);
    }
    clReleaseContext(work->context);
}

static void conclude(struct work *work, const char *label) {
    collect(work);
    finish(work);
    REPORT("%s %s\n", label, work->error ? "error" : "right");
    release(work);
}

static void work_on(const char *label, const char *name, cl_device_type type) {
    struct work *work = calloc(1, sizeof *work);
    enqueue_work(work, name, type);
    conclude(work, label);
}

static void at_exit(void) {
    const char *fault = getenv("GANTRY_FAULT");
    /* A blocked hook may keep its callers for ever, but nothing else may. */
    if (!strstr(fault, "block"))
        finish(&(struct work){.queues = {victim.queues[0], victim.queues[1]}});
    if (getenv("SPARE_PLUGIN_START"))
        return;
    work_on("sibling", "fault 1", CL_DEVICE_TYPE_ACCELERATOR);
    work_on("cpu", "", CL_DEVICE_TYPE_CPU);
}

static void CL_CALLBACK exit_from_callback(cl_event event, cl_int status, void *unused) {
    exit(OWN_STATUS);
}

static void fork_and_call(void) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        collect(&victim);
        release(&victim);
        exit(OWN_STATUS);
    }
    waitpid(child, &status, 0);
    REPORT("child %d\n", status == OWN_STATUS << 8);
}

static void *run_victim(void *unused) {
    enqueue_work(&victim, "fault 0", CL_DEVICE_TYPE_ACCELERATOR);
    has_enqueued = 1;
    if (next_is("exit_here") || (next_is("exit_callback") && victim.error))
        exit(OWN_STATUS);
    if (next_is("exit_callback")) {
        if (clSetEventCallback(victim.events[2], CL_COMPLETE, exit_from_callback, NULL))
            exit(OWN_STATUS);
        return NULL;
    }
    if (next_is("fork"))
        fork_and_call();
    if (next_is("release"))
        release(&victim);
    else if (next_is("exit_other"))
        collect(&victim);
    else
        conclude(&victim, "victim");
    if (next_is("go_on"))
        work_on("again", "fault 0", CL_DEVICE_TYPE_ACCELERATOR);
    is_done = 1;
    return NULL;
}

/* Whether a hook has blocked, or has called exit and so makes that thread end the process. */
static int has_struck(const char *fault) {
    char trace[4096] = "", expected[64];
    FILE *file = fopen(getenv("GANTRY_FAULT_TRACE"), "r");
    if (file) {
        (void)!fread(trace, 1, sizeof trace - 1, file);
        fclose(file);
    }
    const char *rule = getenv("GANTRY_FAULT");
    snprintf(expected, sizeof expected, "injected %.*s\n", (int)strcspn(rule, ":"), rule);
    return strstr(rule, fault) && strstr(trace, expected);
}

int main(int argc, char **argv) {
    pthread_t thread;
    next = argv[1];
    atexit(at_exit);
    pthread_create(&thread, NULL, run_victim, NULL);
    while (!is_done && !(next_is("exit_other") && has_enqueued) && !has_struck(":block"))
        usleep(1000);
    /* Gives a victim that is not stuck the time to finish, or to call exit itself. */
    for (int i = 0; i < 300 && has_struck(":block") && !is_done; i++)
        usleep(1000);
    while (has_struck(":exit"))
        pause();
    return OWN_STATUS;
}
