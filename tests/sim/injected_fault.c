/* What the simulated GPU injects lands in the right class. Set GANTRY_SIM_FAULT to strike the second
 * launch, which is 777 items wide if the fault is fatal, and otherwise has a buffer of 32 MiB.
 * Usage: injected_fault recoverable | fatal CAUSE */
#include "../gpu/gpu.h"

enum { DOOMED_ITEMS = 777, DOOMED_BYTES = 32 << 20 };

static cl_kernel kernel;
static char heard[4096];

static void CL_CALLBACK listen(const char *message, const void *data, size_t size, void *user)
{
    strncat(heard, message, sizeof heard - strlen(heard) - 1);
}

/* The first failure of launching and reading back. */
static cl_int attempt(cl_command_queue on, size_t items, size_t bytes)
{
    cl_int value = 0;
    cl_mem buffer = clCreateBuffer(context, 0, bytes, NULL, &err);
    if (err)
        return err;
    SET_ARG(kernel, 0, buffer);
    cl_int status = clEnqueueNDRangeKernel(on, kernel, 1, NULL, &items, &(size_t){7}, 0, NULL, NULL);
    if (!status)
        status = clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    CHECK(status || value == 5, "a launch that succeeded gave %d", value);
    /* The buffer is kept: with memory in its pool, the core would free that and launch again. */
    return status;
}

int main(int count, char **words)
{
    open_gpu_and_cpu();
    context = NEW(clCreateContext(NULL, 2, (cl_device_id[]){device, cpu}, listen, NULL, &err));
    queue = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    cpu_queue = NEW(clCreateCommandQueueWithProperties(context, cpu, NULL, &err));
    kernel = build_for_both("kernel void k(global int *out) { *out = 5; }");
    CL(attempt(queue, 7, 4));

    if (count == 2) {
        CHECK(attempt(queue, 7, DOOMED_BYTES) != CL_SUCCESS, "the allocation did not fail");
        CHECK(device_number(CL_DEVICE_AVAILABLE), "the GPU is lost");
        CL(attempt(queue, 7, 4));
        return 0;
    }
    CHECK(attempt(queue, DOOMED_ITEMS, 4) != CL_SUCCESS, "the launch did not fail");
    CHECK(!device_number(CL_DEVICE_AVAILABLE), "the GPU is still available");
    CHECK(attempt(queue, 7, 4) != CL_SUCCESS, "the lost GPU ran a kernel");
    CL(attempt(cpu_queue, 7, 4));
    CHECK(strstr(heard, words[2]), "the context's callback heard \"%s\"", heard);
    return 0;
}
