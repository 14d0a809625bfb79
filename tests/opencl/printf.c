/* A kernel's printf output is on stdout when its command ends, once, whatever the locale. */
#include "support.h"
#include <locale.h>

static FILE *captured;

/* What has reached stdout since the last call. */
static char *take_output(void)
{
    size_t size = lseek(1, 0, SEEK_CUR);
    char *text = calloc(size + 1, 1);
    CHECK(pread(1, text, size, 0) == (ssize_t)size && ftruncate(1, 0) == 0, "cannot read the output");
    lseek(1, 0, SEEK_SET);
    return text;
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

/* Each call prints a whole line and returns 0, or prints nothing and returns -1. */
static size_t lines_from(size_t items)
{
    cl_kernel kernel = build_kernel(
        "kernel void k(global char *printed) {\n"
        "    printed[get_global_id(0)] = 1 + printf(\"%u\\n\", (uint)get_global_id(0));\n"
        "}\n", NULL);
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

int main(void)
{
    watchdog();
    setlocale(LC_ALL, "");
    captured = tmpfile();
    CHECK(captured && dup2(fileno(captured), 1) == 1, "cannot capture stdout");
    open_device();
    formats();
    EQUAL(lines_from(1000), 1000);
    size_t too_many = INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_PRINTF_BUFFER_SIZE) / 4;
    size_t lines = lines_from(too_many);
    CHECK(lines > 1000 && lines < too_many, "a full buffer gave %zu lines", lines);
    return 0;
}
