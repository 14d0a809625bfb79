/* A kernel's printf output is on stdout when its command ends, once, whatever the locale. What
 * cannot be is counted on stderr. */
#include "support.h"
#include <locale.h>

/* What has reached a captured descriptor since the last call. */
static char *take_from(int descriptor)
{
    size_t size = lseek(descriptor, 0, SEEK_CUR);
    char *text = calloc(size + 1, 1);
    CHECK(pread(descriptor, text, size, 0) == (ssize_t)size && ftruncate(descriptor, 0) == 0,
          "cannot read the output");
    lseek(descriptor, 0, SEEK_SET);
    return text;
}

static char *take_output(void) { return take_from(STDOUT_FILENO); }

static void capture(int descriptor)
{
    FILE *file = tmpfile();
    CHECK(file && dup2(fileno(file), descriptor) == descriptor, "cannot capture the output");
}

static void formats(void)
{
    cl_kernel kernel = build_kernel(
        "kernel void k(int n, float x) {\n"
        "    printf(\"%d %5u|%-4x|%ld %c %%\\n\", -n, n, 255, (long)n << 40, 'z');\n"
        "    printf(\"%.2f %e %g %s\\n\", x, x, x, n ? \"yes\" : \"no\");\n"
        "    printf(\"%v4hld %.1v3hlf %#v2hhx\\n\", (int4)(1, 2, 3, n), (float3)(x), (uchar2)(10, 255));\n"
        "}\n", NULL);
    cl_int n = 7;
    cl_float x = 2.5f;
    SET_ARG(kernel, 0, n);
    SET_ARG(kernel, 1, x);
    const char *want = "-7     7|ff  |7696581394432 z %\n"
                       "2.50 2.500000e+00 2.5 yes\n"
                       "1,2,3,7 2.5,2.5,2.5 0xa,0xff\n";
    for (int round = 0; round < 2; round++) {
        launch(kernel, 1, 1);
        CL(clFinish(queue));
        char *got = take_output();
        CHECK(!strcmp(got, want), "round %d printed:\n%s", round, got);
    }
}

/* *out is 0, but only at run time. */
static const struct {
    const char *body, *want;
} chosen_at_run_time[] = {
    {"char word[4] = \"abc\"; word[*out] = 'x'; printf(\"[%s]\", word);", "[xbc]"},
    {"*out = 'o' + 256 * 'k'; printf(\"[%s]\", (global char *)out);", "[ok]"},
    {"local char word[2]; word[0] = 'l' + *out; word[1] = 0; printf(\"[%3s]\", word);", "[  l]"},
    {"char word[2] = \"p\"; char *any = *out ? (char *)out : word; printf(\"%s %d\", any, !to_global(any));", "p 1"},
    {"printf(*out ? \"odd %d\" : \"even %d\", 4);", "even 4"},
    {"say(formats[*out + 1], names[*out]); say(formats[*out], names[1] + 1);", "<zero>ne "},
    {"char word[4] = \"abcd\"; printf(\"%.4s|%%s|%-*.*s|%s\", word, 5, *out + 2, word, \"end\");", "abcd|%s|ab   |end"},
    {"printf(*out ? \"%s\" : \"%p\", (global char *)8 + *out);", "0x8"},
    {"printf(\"%.0s%s\", (global char *)8 + *out, (global char *)0 + *out);", "(null)"},
    {"printf(\"%lld %llx\", *out - 5LL, (*out + 1ULL) << 68);", "-5 100000000000000000"},
};

static void strings_and_formats_chosen_at_run_time(void)
{
    for (size_t i = 0; i < COUNT(chosen_at_run_time); i++) {
        char *source;
        CHECK(asprintf(&source, "constant char *constant formats[] = {\"%%s \", \"<%%s>\"};\n"
                                "constant char *constant names[] = {\"zero\", \"one\"};\n"
                                "void say(constant char *format, constant char *name) { printf(format, name); }\n"
                                "kernel void k(global int *out) { %s }\n", chosen_at_run_time[i].body) > 0,
              "out of memory");
        run_for_int(build_kernel(source, "-w -cl-std=CL3.0"));
        char *got = take_output();
        CHECK(!strcmp(got, chosen_at_run_time[i].want), "%s printed %s", chosen_at_run_time[i].body, got);
    }
}

/* Work-items that run side by side each print their own text. */
static void private_strings_of_many_work_items(void)
{
    enum { ITEMS = 100 };
    launch(build_kernel("kernel void k(void) {\n"
                        "    int id = get_global_id(0);\n"
                        "    char digits[4] = {0}, *first = digits + 3;\n"
                        "    for (int rest = id + 1; rest; rest /= 10) *--first = '0' + rest % 10;\n"
                        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                        "    printf(id % 2 ? \"%d %s\\n\" : \"%3d %3s\\n\", id, first);\n"
                        "}\n", "-w"), ITEMS, ITEMS / 2);
    CL(clFinish(queue));
    char *rest = take_output(), seen[ITEMS] = {0};
    for (int line = 0; line < ITEMS; line++) {
        long id = strtol(rest, &rest, 10);
        EQUAL(strtol(rest, &rest, 10), id + 1);
        CHECK(id >= 0 && id < ITEMS && !seen[id]++, "work-item %ld is unexpected", id);
    }
}

/* Each call prints a whole line and returns 0, or prints nothing and returns -1. `unused` are more
 * arguments, which only take room. */
static size_t lines_from(size_t items, const char *unused)
{
    char *options;
    CHECK(asprintf(&options, "-w -DUNUSED=%s", unused) > 0, "out of memory");
    cl_kernel kernel = build_kernel(
        "#define TWICE(...) __VA_ARGS__, __VA_ARGS__\n"
        "kernel void k(global char *printed) {\n"
        "    printed[get_global_id(0)] = 1 + printf(\"%u\\n\", (uint)get_global_id(0), UNUSED);\n"
        "}\n", options);
    char *printed = calloc(items, 1);
    cl_mem buffer = new_buffer(items, printed);
    SET_ARG(kernel, 0, buffer);
    launch(kernel, items, 0);
    read_buffer(buffer, items, printed);
    size_t lines = 0;
    for (char *line = strtok(take_output(), "\n"); line; line = strtok(NULL, "\n"), lines++) {
        size_t id = atol(line);
        CHECK(id < items && printed[id]-- == 1, "the line \"%s\" is unexpected", line);
    }
    for (size_t id = 0; id < items; id++)
        CHECK(printed[id] == 0, "work-item %zu was told that it printed", id);
    return lines;
}

static void a_full_buffer_is_reported(void)
{
    /* Each record has a little over 1 KiB. */
    int is_cpu = INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
    size_t items = is_cpu ? 1 << 20 : 1 << 15;
    int original = dup(STDERR_FILENO);
    capture(STDERR_FILENO);
    size_t lines = lines_from(items, "TWICE(TWICE(TWICE((long16)0)))");
    char *told = take_from(STDERR_FILENO), *want;
    dup2(original, STDERR_FILENO);
    CHECK(lines > 1000 && lines < items, "a full buffer gave %zu lines", lines);
    CHECK(asprintf(&want, "the output of %zu printf calls was lost", items - lines) > 0, "out of memory");
    CONTAINS(told, want);
}

/* Later launches get smaller buffers while the earlier ones wait. */
static void many_launches_at_once(void)
{
    cl_kernel kernel = build_kernel("kernel void k(int n) { printf(\"%d\\n\", n); }", NULL);
    cl_event start = NEW(clCreateUserEvent(context, &err));
    enum { LAUNCHES = 200 };
    for (cl_int n = 0; n < LAUNCHES; n++) {
        SET_ARG(kernel, 0, n);
        CL(clEnqueueTask(queue, kernel, 1, &start, NULL));
    }
    CL(clSetUserEventStatus(start, CL_COMPLETE));
    CL(clFinish(queue));
    char *rest = take_output();
    for (int n = 0; n < LAUNCHES; n++)
        EQUAL(strtol(rest, &rest, 10), n);
}

int main(void)
{
    watchdog();
    alarm(4 * TIME_LIMIT);
    setlocale(LC_ALL, "");
    capture(STDOUT_FILENO);
    open_device();
    formats();
    strings_and_formats_chosen_at_run_time();
    private_strings_of_many_work_items();
    EQUAL(lines_from(200000, "0"), 200000);
    a_full_buffer_is_reported();
    many_launches_at_once();
    return 0;
}
