/* With no other user of CUDA in the process, a hot kernel gets its specialisations. */
#include "gpu.h"

#define ITEMS scaled(1 << 24, 1 << 11)

int main(void)
{
    setenv("GANTRY_LOG", "info", 1);
    FILE *log = tmpfile();
    int original_stderr = dup(STDERR_FILENO);
    open_gpu_and_cpu();
    open_device();
    cl_kernel kernel = build_kernel("kernel void k(global int *p) { p[get_global_id(0)] += 1; }", "");
    cl_mem counts = new_buffer(ITEMS * sizeof(cl_int), calloc(ITEMS, sizeof(cl_int)));
    SET_ARG(kernel, 0, counts);

    dup2(fileno(log), STDERR_FILENO);
    static char said[4096];
    while (!strstr(said, "kernel k keeps") && !strstr(said, "another user")) {
        launch(kernel, ITEMS, 0);
        CL(clFinish(queue));
        CHECK(pread(fileno(log), said, sizeof said - 1, 0) >= 0, "the log cannot be read");
    }
    dup2(original_stderr, STDERR_FILENO);
    CHECK(!strstr(said, "another user"), "%s", said);
    return 0;
}
