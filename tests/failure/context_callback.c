/* A command that fails after it was accepted is told to the context's callback. If the fault is
 * fatal, the device also becomes unavailable. Usage: context_callback fail|lose, with that fault
 * at the first launch. */
#include "../opencl/support.h"

static char heard[1024];
static atomic_int was_told;

static void CL_CALLBACK on_error(const char *text, const void *binary, size_t size, void *data)
{
    /* A failed call reports itself too, under its own name. */
    if (strncmp(text, "cl", 2) != 0 && !was_told) {
        snprintf(heard, sizeof heard, "%s", text);
        was_told = 1;
    }
}

int main(int argc, char **argv)
{
    watchdog();
    CHECK(argc == 2, "give the kind of fault");
    int is_fatal = !strcmp(argv[1], "lose");
    device = first_device();
    context = NEW(clCreateContext(NULL, 1, &device, on_error, NULL, &err));
    queue = new_queue(device, 0);
    cl_int zero = 0;
    cl_kernel kernel = build_kernel("kernel void k(global int *out) { *out = 1; }", NULL);
    cl_mem out = new_buffer(sizeof zero, &zero);
    SET_ARG(kernel, 0, out);

    cl_event done;
    CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){1}, NULL, 0, NULL, &done));
    CHECK(await_flag(&was_told), "the context's callback heard nothing");
    CONTAINS(heard, "fault:0");
    EXPECT(CL_OUT_OF_RESOURCES, clFinish(queue));
    EQUAL(status_of(done), CL_OUT_OF_RESOURCES);
    EQUAL(INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_AVAILABLE), !is_fatal);
    if (is_fatal)
        REFUSED(CL_DEVICE_NOT_AVAILABLE, clCreateContext(NULL, 1, &device, NULL, NULL, &err));
    else
        EQUAL(run_for_int(kernel), 1);
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
    return 0;
}
