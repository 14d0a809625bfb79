/* When the second launch fails, clFinish says so, and so does the event of a launch on another queue
 * that waited for it. If the device is left, neither has run. Run with GANTRY_SIM_FAULT=KIND@2. */
#include "../../../gpu/gpu.h"

static cl_kernel kernel;

static cl_event count_once(cl_command_queue on, cl_event after)
{
    cl_event done;
    CL(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &(size_t){1}, NULL, after != NULL, after ? &after : NULL, &done));
    return done;
}

int main(void)
{
    open_gpu_and_cpu();
    cl_command_queue other = NEW(clCreateCommandQueueWithProperties(context, device, NULL, &err));
    kernel = build_for_both("kernel void k(global int *count) { *count += 1; }");
    cl_int count = 0;
    cl_mem buffer = new_buffer(sizeof count, &count);
    SET_ARG(kernel, 0, buffer);
    count_once(queue, NULL);
    CL(clFinish(queue));

    cl_event gate = NEW(clCreateUserEvent(context, &err));
    cl_event doomed = count_once(queue, gate), dependant = count_once(other, doomed);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue) != CL_SUCCESS, "clFinish hid the failure");
    CHECK(clFinish(other) != CL_SUCCESS, "clFinish hid the failure of the dependant");
    CHECK(status_of(doomed) < 0 && status_of(dependant) < 0, "an event does not show the failure");

    if (device_number(CL_DEVICE_AVAILABLE)) {
        count_once(queue, NULL);
        read_buffer(buffer, sizeof count, &count);
        CHECK(count == 2, "two launches succeeded, and the count is %d", count);
    } else {
        cl_int status = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL);
        CHECK(status != CL_SUCCESS, "the lost GPU's buffer was read");
    }
    return 0;
}
