/* Recorded launches run as one CUDA graph, which is updated in place and destroyed in the end. A kernel
 * that the autotuner measures joins the graph afterwards. The stand-in's counters show this.
 * With an argument, the program is another user of CUDA, and then no graph is made. */
#include "../../../opencl/command_buffers.h"
#include <dlfcn.h>

enum { LAUNCHES = 20, TUNED_ITEMS = 1024 };

static uint64_t count(const char *name)
{
    uint64_t (*ask)(const char *) = dlsym(RTLD_DEFAULT, "gantry_sim_count");
    CHECK(ask, "the stand-in is not loaded");
    return ask(name);
}

static cl_int run_and_read(CommandBuffer recording, cl_mem out)
{
    cl_int value;
    replay(recording);
    read_buffer(out, sizeof value, &value);
    return value;
}

static void use_cuda(void)
{
    int (*init)(unsigned) = dlsym(RTLD_DEFAULT, "cuInit");
    int (*retain)(void **, int) = dlsym(RTLD_DEFAULT, "cuDevicePrimaryCtxRetain");
    void *cuda_context;
    CHECK(init(0) == 0 && retain(&cuda_context, 0) == 0, "cannot use CUDA");
}

int main(int argc, char **argv)
{
    static cl_int zeros[TUNED_ITEMS];
    watchdog();
    if (argc > 1)
        use_cuda();
    open_device();
    cl_kernel kernel = build_kernel("kernel void k(global int *out, int more) { out[get_global_id(0)] += more; }", NULL);
    cl_mem out = new_buffer(sizeof zeros, zeros);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, (cl_int){1});
    CommandBuffer recording = new_command_buffer(queue);
    MutableCommand last;
    for (int i = 0; i < LAUNCHES; i++)
        last = record_launch(recording, kernel, 1);
    CL(finalize_command_buffer(recording));

    /* The first run finds its queue busy. */
    launch(kernel, 1, 0);
    CL(clEnqueueFillBuffer(queue, out, "", 1, 0, sizeof zeros, 0, NULL, NULL));
    for (int run = 1; run <= 3; run++)
        EQUAL(run_and_read(recording, out), run * LAUNCHES);
    if (argc > 1) {
        EQUAL(count("graph_instantiations"), 0);
        return 0;
    }
    UPDATE_ARG(recording, last, 1, (cl_int){101});
    cl_int total = run_and_read(recording, out);
    EQUAL(total, 4 * LAUNCHES + 100);
    EQUAL(count("launches"), 1 + 4 * LAUNCHES);
    EQUAL(count("graph_launches"), 4);
    EQUAL(count("graph_instantiations"), 1);
    EQUAL(count("graph_updates"), 1);

    /* A queue that is gone leaves its executable graph to the next. */
    for (int i = 0; i < 3; i++) {
        cl_command_queue other = new_queue(device, 0);
        CL(enqueue_command_buffer(1, &other, recording, 0, NULL, NULL));
        CL(clFinish(other));
        CL(clReleaseCommandQueue(other));
    }
    EQUAL(count("graph_instantiations"), 2);
    CL(release_command_buffer(recording));
    for (int ms = 0; count("graph_destructions") < 2 && ms < PROMPTLY * 1000; ms++)
        usleep(1000);
    EQUAL(count("graph_destructions"), 2);

    recording = new_command_buffer(queue);
    for (int i = 0; i < 4; i++)
        record_launch(recording, kernel, TUNED_ITEMS);
    CL(finalize_command_buffer(recording));
    total += 3 * (LAUNCHES + 100);
    uint64_t before = count("graph_launches");
    EQUAL(run_and_read(recording, out), total += 4);
    EQUAL(count("graph_launches"), before);
    while (count("graph_launches") == before)
        EQUAL(run_and_read(recording, out), total += 4);
    return 0;
}
