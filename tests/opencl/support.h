/* Shared by every OpenCL test program; include it first. A program uses the first device of the
 * first platform, and exits 0, or 1 with one line saying why.
 * Build: cc -O1 program.c -lOpenCL -lpthread -ldl -lm */
#ifndef SUPPORT_H
#define SUPPORT_H

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl.h>
#include <ftw.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef TIME_LIMIT
#define TIME_LIMIT 30 /* seconds for a whole program; generous, for busy machines */
#endif
#define PROMPTLY 5    /* seconds for something that should be immediate */
#define COUNT(array) (sizeof(array) / sizeof *(array))

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static _Thread_local cl_int err;
static const char *volatile step = "start"; /* named after a hang or a crash */

#define FAIL(fmt, ...) (dprintf(2, "FAIL: " fmt "\n", ##__VA_ARGS__), _exit(1))
#define CHECK(cond, ...) ((cond) ? (void)0 : FAIL(__VA_ARGS__))
/* EXPECT and CL wrap a call that returns a status, NEW one that stores it in err. */
#define EXPECT(want, call) (step = #call, expect_status(#call, call, want))
#define CL(call) (step = #call, expect_status(#call, call, CL_SUCCESS))
#define NEW(call) \
    ({ step = #call; __auto_type made_ = call; expect_status(#call, err, CL_SUCCESS); made_; })
#define SET_ARG(kernel, index, value) CL(clSetKernelArg(kernel, index, sizeof(value), &(value)))

/* The answer to a clGet*Info query of a fixed size: INFO(cl_uint, clGetDeviceInfo, device, NAME). */
#define INFO(type, query, ...)                                               \
    ({                                                                       \
        type answer_;                                                        \
        size_t size_ = 0;                                                    \
        CL(query(__VA_ARGS__, sizeof answer_, &answer_, &size_));            \
        CHECK(size_ == sizeof answer_, "%s has size %zu", #__VA_ARGS__, size_); \
        answer_;                                                             \
    })

/* The answer to a query for a string, in memory that is never freed. */
#define INFO_TEXT(query, ...)                                     \
    ({                                                            \
        size_t size_ = 0;                                         \
        CL(query(__VA_ARGS__, 0, NULL, &size_));                  \
        char *text_ = malloc(size_);                              \
        CL(query(__VA_ARGS__, size_, text_, NULL));               \
        CHECK(strlen(text_) + 1 == size_, "%s has a wrong size", #__VA_ARGS__); \
        text_;                                                    \
    })

#define EQUAL(got, want)                                                          \
    ({                                                                            \
        long long got_ = (long long)(got), want_ = (long long)(want);             \
        CHECK(got_ == want_, "line %d: %s is %lld, not %lld", __LINE__, #got, got_, want_); \
    })

#define CONTAINS(text, part)                                                      \
    ({                                                                            \
        const char *whole_ = (text);                                              \
        CHECK(strstr(whole_, part), "line %d: no \"%s\" in \"%s\"", __LINE__, part, whole_); \
    })

/* A creating call that must fail with this code and return NULL. */
#define REFUSED(want, call) \
    (CHECK((call) == NULL, "%s made an object", #call), expect_status(#call, err, want))

/* The words of a SPIR-V instruction. */
#define OP(code, ...) (code) | (1 + COUNT(((cl_uint[]){__VA_ARGS__}))) << 16, __VA_ARGS__
#define BARE_OP(code) (code) | 1 << 16

/* Only for a feature that a GPU lacks, or a right that the system withholds. */
enum { SKIPPED = 77 };
#define SKIP(why) (puts(why), exit(SKIPPED))

/* A simulated GPU is a thousand times slower than a real one, so long tests shrink for it. */
static inline size_t scaled(size_t full, size_t simulated)
{
    return getenv("GANTRY_SIM") ? simulated : full;
}

static inline void expect_status(const char *call, cl_int got, cl_int want)
{
    CHECK(got == want, "%s gave %d, not %d", call, got, want);
}

static inline void on_fatal_signal(int sig)
{
    FAIL("%s at or after: %s", sig == SIGALRM ? "hang" : strsignal(sig), step);
}

static inline void watchdog(void)
{
    const int fatal[] = {SIGALRM, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    for (size_t i = 0; i < COUNT(fatal); i++)
        signal(fatal[i], on_fatal_signal);
    alarm(TIME_LIMIT);
}

static inline cl_device_id first_device(void)
{
    cl_platform_id platform;
    cl_device_id found;
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &found, NULL));
    return found;
}

static inline void open_device(void)
{
    device = first_device();
    context = NEW(clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    queue = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
}

/* Makes `context` of all the platform's devices, or of the first `room`. Returns how many it has. */
static inline cl_uint open_devices(cl_device_id *devices, cl_uint room)
{
    cl_uint count;
    cl_platform_id platform = INFO(cl_platform_id, clGetDeviceInfo, first_device(), CL_DEVICE_PLATFORM);
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, &count));
    count = count < room ? count : room;
    context = NEW(clCreateContext(NULL, count, devices, NULL, NULL, &err));
    return count;
}

static inline cl_program build(const char *source, const char *options)
{
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CL(clBuildProgram(program, 1, &device, options, NULL, NULL));
    return program;
}

/* The kernel named k; it holds the only reference to its program. */
static inline cl_kernel build_kernel(const char *source, const char *options)
{
    cl_program program = build(source, options);
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    CL(clReleaseProgram(program));
    return kernel;
}

/* A buffer holding a copy of data. */
static inline cl_mem new_buffer(size_t size, const void *data)
{
    return NEW(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, (void *)data, &err));
}

static inline void read_buffer(cl_mem buffer, size_t size, void *data)
{
    CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, data, 0, NULL, NULL));
}

/* A one-dimensional launch; a local size of 0 leaves the choice to the runtime. */
static inline void launch(cl_kernel kernel, size_t global, size_t local)
{
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, local ? &local : NULL,
                              0, NULL, NULL));
}

/* Runs one work-item of a kernel(global int *out), and returns what it stored. */
static inline cl_int run_for_int(cl_kernel kernel)
{
    cl_int value = 0;
    cl_mem out = new_buffer(sizeof value, &value);
    SET_ARG(kernel, 0, out);
    launch(kernel, 1, 0);
    read_buffer(out, sizeof value, &value);
    CL(clReleaseMemObject(out));
    return value;
}

static inline cl_int status_of(cl_event event)
{
    cl_int status;
    CL(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

/* Gives a callback time to make flag non-zero, and returns the flag. */
static inline int await_flag(atomic_int *flag)
{
    for (int ms = 0; !*flag && ms < PROMPTLY * 1000; ms++)
        usleep(1000);
    return *flag;
}

/* fork(), with a watchdog of its own in the child. */
static inline pid_t fork_child(void)
{
    pid_t pid = fork();
    CHECK(pid >= 0, "cannot fork");
    alarm(pid ? TIME_LIMIT + PROMPTLY : TIME_LIMIT);
    return pid;
}

static inline void expect_exit(pid_t child, int want, const char *what)
{
    int status;
    step = what;
    CHECK(waitpid(child, &status, 0) == child, "%s: cannot wait for the child", what);
    CHECK(WIFEXITED(status), "%s: killed by signal %d", what, WTERMSIG(status));
    if (WEXITSTATUS(status) == 1)
        _exit(1); /* the child has said why */
    CHECK(WEXITSTATUS(status) == want, "%s: exit status %d, not %d", what,
          WEXITSTATUS(status), want);
}

/* A fresh directory that is also the home and cache directory, so that kernel
 * caches start cold. It is left behind when the test fails. */
static inline char *enter_scratch(void)
{
    char *dir;
    const char *base = getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir;
    CHECK(asprintf(&dir, "%s/case-XXXXXX", base) > 0 && mkdtemp(dir) && chdir(dir) == 0,
          "cannot make a scratch directory");
    setenv("HOME", dir, 1);
    setenv("XDG_CACHE_HOME", dir, 1);
    return dir;
}

static inline int remove_entry(const char *path, const struct stat *st, int type, struct FTW *at)
{
    (void)st, (void)type, (void)at;
    return remove(path);
}

static inline void remove_scratch(const char *dir)
{
    nftw(dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0, "cannot write %s", path);
}

/* A seeded number below bound; the sequence is the same in every run. */
static inline size_t random_below(size_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % bound;
}

static inline void random_bytes(void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)data)[i] = random_below(256);
}

static inline cl_command_queue new_queue(cl_device_id on, cl_command_queue_properties bits)
{
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, bits, 0};
    return NEW(clCreateCommandQueueWithProperties(context, on, properties, &err));
}

static inline int has_extension(const char *name)
{
    return strstr(INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS), name) != NULL;
}

#endif
