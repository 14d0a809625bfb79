/* The process may end while the runtime's own threads are in the driver: loading a specialised
 * kernel, or passing on a burst of launches. */
#include "gpu.h"

#define ITEMS scaled(1 << 24, 1 << 11)

static void leave_after(int milliseconds)
{
    open_gpu_and_cpu();
    char source[128];
    snprintf(source, sizeof source, "kernel void k(global float *p) { p[get_global_id(0)] = sin(%d + p[1]); }",
             milliseconds);
    cl_kernel kernel = build_kernel(source, "");
    cl_mem data = NEW(clCreateBuffer(context, 0, ITEMS * sizeof(float), NULL, &err));
    SET_ARG(kernel, 0, data);
    for (int i = 0; i < 100; i++) {
        launch(kernel, ITEMS, 0);
        CL(clFinish(queue));
    }
    usleep(1000 * milliseconds);
    for (int i = 0; i < 1000; i++)
        launch(kernel, 1, 0);
    exit(0);
}

int main(void)
{
    char *scratch = enter_scratch();
    for (int milliseconds = 0; milliseconds < 100; milliseconds += 10) {
        pid_t child = fork_child();
        if (child == 0)
            leave_after(milliseconds);
        int status;
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status), "a child was killed");
        if (WEXITSTATUS(status) != 0)
            return remove_scratch(scratch), WEXITSTATUS(status);
    }
    remove_scratch(scratch);
    return 0;
}
