/* A program that exits without waiting still gets its kernels' output, or is told that it is lost. */
#include "support.h"

enum { LAUNCHES = 3, ITEMS = 100 };

/* Runs the launches in a child, and returns all that it wrote. */
static char *output_of(int is_held_back)
{
    static char text[1 << 16];
    FILE *file = tmpfile();
    pid_t child = fork_child();
    if (child == 0) {
        dup2(fileno(file), 1), dup2(fileno(file), 2);
        open_device();
        cl_kernel kernel = build_kernel("kernel void k(void) { printf(\"line\\n\"); }", "");
        cl_event never = NEW(clCreateUserEvent(context, &err));
        if (is_held_back)
            CL(clEnqueueMarkerWithWaitList(queue, 1, &never, NULL));
        for (int i = 0; i < LAUNCHES; i++)
            launch(kernel, ITEMS, 0);
        exit(0);
    }
    expect_exit(child, 0, "the child");
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    return text;
}

int main(void)
{
    watchdog();
    /* On a very busy machine, the launches may miss the time that exit gives them. */
    size_t complete = LAUNCHES * ITEMS * strlen("line\n");
    char *text = output_of(0);
    for (int retry = 0; retry < 3 && strlen(text) != complete; retry++) {
        CONTAINS(text, "was lost");
        text = output_of(0);
    }
    EQUAL(strlen(text), complete);
    CONTAINS(output_of(1), "printf output of 3 launch(es) was lost");
    return 0;
}
