/* The compiler inherits the program's limits. It works under modest ones, and otherwise the build
 * log says what ended it. */
#include "guest.h"

static void works_under(int resource, size_t most)
{
    set_limit(resource, most);
    open_device();
    expect_kernel_runs(1);
}

static const char *log_of_failed_build(const char *source)
{
    open_device();
    cl_program program = NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL) != CL_SUCCESS, "the build succeeded");
    return INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
}

static void runs_out_of_memory(void)
{
    set_limit(RLIMIT_DATA, 100 * MIB);
    const char *log = log_of_failed_build(
        "#define TWICE(x) x x\n#define MANY(x) TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(TWICE(x)))))))\n"
        "constant int table[] = { MANY(MANY(MANY(MANY(+1)))) };");
    CONTAINS(log, "out of memory");
    CONTAINS(log, "102400 KiB of data (ulimit -d)");
    expect_kernel_runs(2);
}

static void runs_out_of_stack(void)
{
    enum { DEPTH = 200000 };
    static char source[DEPTH + 32] = "constant int n = ";
    memset(source + strlen(source), '!', DEPTH);
    set_limit(RLIMIT_DATA, 200 * MIB);
    CONTAINS(log_of_failed_build(strcat(source, "0;")), "ran out of stack");
}

static void cannot_start(const char *script, mode_t mode, const char *cause)
{
    write_file("compiler", script);
    chmod("compiler", mode);
    setenv("GANTRY_COMPILER", "./compiler", 1);
    CONTAINS(log_of_failed_build("kernel void k(void) {}"), cause);
}

int main(void)
{
    watchdog();
    char *scratch = enter_scratch();
    setenv("GANTRY_CACHE_MIB", "0", 1);
    setenv("GANTRY_CPU_THREADS", "2", 1);
    IN_CHILD(works_under(RLIMIT_DATA, 100 * MIB));
    IN_CHILD(works_under(RLIMIT_AS, 400 * MIB));
    IN_CHILD(works_under(RLIMIT_FSIZE, 0));
    IN_CHILD(runs_out_of_memory());
    IN_CHILD(runs_out_of_stack());
    IN_CHILD(cannot_start("#!/bin/sh\necho version GLIBC_9 not found >&2", 0700, "GLIBC_9 not found"));
    IN_CHILD(cannot_start("", 0600, "Permission denied"));
    remove_scratch(scratch);
    return 0;
}
