/* A kernel that is launched again and again is specialised in the background. Its results must stay
 * the same to the bit, whichever version runs, and the program may go at any moment. */
#include "support.h"
#include <time.h>

#define SIDE 1024
#define BYTES (SIDE * SIDE * sizeof(float))
#define PATIENCE (TIME_LIMIT * 2 / 3) /* seconds */

static const char *source =
    "kernel void free(global const float *in, global float *out, int n) {\n"
    "    int x = get_global_id(0), y = get_global_id(1);\n"
    "    if (x >= n - 3 || y >= n - 5) return;\n"
    "    float sum = in[y * n + x] * 0.3f;\n"
    "    for (int k = 0; k < n / 256; k++) sum = sum * in[k * n + x] + sqrt(in[y * n + k]) / (k + 3);\n"
    "    out[y * n + x] = sum + get_global_size(1) * 0.1f + get_global_offset(1);\n"
    "}\n"
    "kernel void by_columns(global const float *in, global float *out, int n) {\n"
    "    int row = get_global_id(0), column = get_global_id(1);\n"
    "    out[row * n + column] = sin(in[row * n + column]) + row + get_global_offset(0);\n"
    "}\n"
    "kernel void grouped(global const float *in, global float *out, int n) {\n"
    "    local float part[256];\n"
    "    int at = get_global_id(1) * n + get_global_id(0), size = get_local_size(0) * get_local_size(1);\n"
    "    int me = get_local_id(1) * get_local_size(0) + get_local_id(0);\n"
    "    part[me] = in[at];\n"
    "    for (int reach = size / 2; reach > 0; reach /= 2) {\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        if (me < reach) part[me] = part[me] * 0.7f + part[me + reach];\n"
    "    }\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    out[at] = part[size - 1 - me] + get_group_id(1) * get_num_groups(0) + get_group_id(0);\n"
    "}\n";

static const struct Case {
    const char *name;
    size_t local[2];
    int gains;
} cases[] = {
    {"free", {8, 8}, 1}, {"by_columns", {8, 8}, 0}, {"grouped", {16, 16}, 1}, {"grouped", {1, 64}, 1},
}, short_rows = {"grouped", {8, 4}, 1};

static float results[COUNT(cases)][SIDE * SIDE], latest[SIDE * SIDE];
static cl_mem input, output;

static void start(void)
{
    open_device();
    for (size_t i = 0; i < SIDE * SIDE; i++)
        latest[i] = random_below(1 << 20) * 0x1p-20f;
    input = new_buffer(BYTES, latest);
    output = new_buffer(BYTES, latest);
}

static cl_kernel kernel_for(cl_program program, const struct Case *each)
{
    cl_kernel kernel = NEW(clCreateKernel(program, each->name, &err));
    cl_int side = SIDE;
    SET_ARG(kernel, 0, input);
    SET_ARG(kernel, 1, output);
    SET_ARG(kernel, 2, side);
    return kernel;
}

static void run(cl_kernel kernel, const struct Case *each, float *result)
{
    size_t offset[] = {32, 64}, global[] = {SIDE - 64, SIDE - 64};
    CL(clEnqueueFillBuffer(queue, output, "", 1, 0, BYTES, 0, NULL, NULL));
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, offset, global, each->local, 0, NULL, NULL));
    read_buffer(output, BYTES, result);
}

static int count_in_log(const char *text)
{
    static char log[1 << 16];
    FILE *file = fopen("log", "r");
    log[fread(log, 1, sizeof log - 1, file)] = 0;
    fclose(file);
    int count = 0;
    for (const char *at = log; (at = strstr(at, text)); at++)
        count++;
    return count;
}

/* Runs each case, or each that the compiler expects to gain,
 * until the log has one more line with `verdict`, and compares every result. */
static void run_until(const char *verdict, int is_forced)
{
    cl_program program = build(source, "");
    for (size_t i = 0; i < COUNT(cases); i++) {
        if (!is_forced && !cases[i].gains)
            continue;
        char line[64];
        snprintf(line, sizeof line, "kernel %s %s", cases[i].name, verdict);
        int before = count_in_log(line);
        cl_kernel kernel = kernel_for(program, &cases[i]);
        for (time_t begun = time(NULL); count_in_log(line) == before;) {
            CHECK(time(NULL) - begun < PATIENCE, "the log has no \"%s\"", line);
            run(kernel, &cases[i], latest);
            CHECK(!memcmp(latest, results[i], BYTES), "case %zu has changed its results", i);
            alarm(TIME_LIMIT);
        }
    }
}

/* A version may move four words at once, so a pointer that is off by one must not reach it. */
static void shift_a_pointer(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *p) {"
                                    "  for (int i = 0; i < 4; i++) p[4 * get_global_id(0) + i] = i; }", "");
    cl_int *words = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 8192 * sizeof *words, 0);
    for (int shift = 0; shift < 4; shift++) {
        CL(clSetKernelArgSVMPointer(kernel, 0, words + shift));
        launch(kernel, 1024, 0);
        CL(clFinish(queue));
        EQUAL(words[shift + 4095], 3);
    }
}

/* A version that knows an argument, or that two buffers differ, must not serve other launches. */
static void change_the_arguments(void)
{
    enum { ITEMS = 256 };
    cl_kernel kernel = build_kernel("kernel void k(global int *to, global int *from, char steps, long add) {"
                                    "  size_t i = get_global_id(0);"
                                    "  to[i] = 1;"
                                    "  for (int k = steps; k < 0; k++) to[i] += from[i] + (add >> 32); }", "");
    cl_int words[2 * ITEMS] = {0};
    cl_mem first = new_buffer(sizeof words, words), second = new_buffer(sizeof words, words);
    cl_buffer_region start = {0, ITEMS * sizeof *words};
    cl_mem part = NEW(clCreateSubBuffer(first, 0, CL_BUFFER_CREATE_TYPE_REGION, &start, &err));
    const struct {
        cl_mem from;
        cl_char steps;
        cl_long add;
        cl_int expected;
    } launches[] = {
        {second, -3, 2, 7}, {second, -4, 2, 9}, {part, -3, 2, 22},  {first, -3, 2, 22},
        {second, -3, 5, 16}, {second, -3, 2, 7}, {first, -2, -1, 1},
    };
    for (size_t i = 0; i < COUNT(launches); i++) {
        cl_long add = launches[i].add * (1L << 32);
        SET_ARG(kernel, 0, first);
        SET_ARG(kernel, 1, launches[i].from);
        SET_ARG(kernel, 2, launches[i].steps);
        SET_ARG(kernel, 3, add);
        launch(kernel, ITEMS, 0);
        read_buffer(first, sizeof words, words);
        EQUAL(words[ITEMS - 1], launches[i].expected);
    }
    EQUAL(count_in_log("argument 2 = 253, argument 3 = 8589934592, separate buffers"), 1);
}

/* Nor may a version assume that a lock has nothing to do with the buffer that it guards. */
static void take_a_ticket(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *lock, global int *data) {"
                                    "  data[atomic_inc(lock)] = 1; }", "");
    cl_int words[256] = {0};
    cl_mem lock = new_buffer(sizeof words, words), data = new_buffer(sizeof words, words);
    int before = count_in_log("separate buffers");
    SET_ARG(kernel, 0, lock);
    SET_ARG(kernel, 1, data);
    launch(kernel, COUNT(words), 0);
    read_buffer(data, sizeof words, words);
    EQUAL(words[255], 1);
    EQUAL(count_in_log("separate buffers"), before);
}

static void compare_forced_versions(void)
{
    run_until("uses", 1);
    shift_a_pointer();
    change_the_arguments();
    take_a_ticket();
}

static int count_verdicts(void) { return count_in_log("kernel grouped remembers"); }

/* Also leaves a verdict in the cache, for a group size that no earlier launch has had. */
static void compare_measured_versions(void)
{
    run_until("keeps", 0);
    cl_kernel kernel = kernel_for(build(source, ""), &short_rows);
    int before = count_verdicts();
    for (time_t begun = time(NULL); count_verdicts() == before; alarm(TIME_LIMIT)) {
        CHECK(time(NULL) - begun < PATIENCE, "no verdict was remembered");
        run(kernel, &short_rows, latest);
    }
}

static void start_from_a_verdict(void)
{
    int before = count_in_log("kernel grouped recalls");
    run(kernel_for(build(source, ""), &short_rows), &short_rows, latest);
    EQUAL(count_in_log("kernel grouped recalls"), before + 1);
}

static void leave_during_builds(void)
{
    for (int round = 0; round < 12; round++) {
        char options[32];
        snprintf(options, sizeof options, "-DFRESH=%d", round);
        cl_program program = build(source, options);
        cl_kernel kernel = kernel_for(program, &cases[2]);
        for (int i = 0; i < 10 * round; i++)
            run(kernel, &cases[2], latest);
        CL(clReleaseKernel(kernel));
        CL(clReleaseProgram(program));
        alarm(TIME_LIMIT);
    }
}

static void save_plain_results(void)
{
    cl_program program = build(source, "");
    for (size_t i = 0; i < COUNT(cases); i++)
        run(kernel_for(program, &cases[i]), &cases[i], results[i]);
    FILE *file = fopen("results", "w");
    CHECK(fwrite(results, sizeof results, 1, file) == 1 && !fclose(file), "cannot save the results");
    EQUAL(count_in_log(" uses "), 0);
}

static void in_child(const char *policy, void (*body)(void))
{
    pid_t child = fork_child();
    if (child) {
        alarm(0);
        return expect_exit(child, 0, policy);
    }
    setenv("GANTRY_SPECIALISE", policy, 1);
    setenv("GANTRY_LOG", "info", 1);
    start();
    body();
    exit(0);
}

static void show_log(void)
{
    if (system("cat log") != 0)
        puts("there is no log");
}

int main(void)
{
    if (getenv("GANTRY_SIM"))
        SKIP("the simulated devices time no launches");
    watchdog();
    char *scratch = enter_scratch();
    setenv("XDG_CACHE_HOME", scratch, 1);
    /* The log goes to a file, and so does the line of a failure. */
    CHECK(freopen("log", "w", stderr), "cannot write the log");
    pid_t checks = fork_child();
    if (checks == 0) {
        in_child("never", save_plain_results);
        CHECK(fread(results, sizeof results, 1, fopen("results", "r")) == 1, "no results");
        in_child("always", compare_forced_versions);
        in_child("", compare_measured_versions);
        in_child("", start_from_a_verdict);
        in_child("", leave_during_builds);
        exit(0);
    }
    int status;
    alarm(0);
    if (waitpid(checks, &status, 0) != checks || status != 0)
        return show_log(), 1;
    remove_scratch(scratch);
    return 0;
}
