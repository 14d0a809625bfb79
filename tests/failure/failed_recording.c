/* A launch that fails inside a command buffer fails that run's event. Unless the device is lost, the
 * next run works. Usage: failed_recording fail|lose, with that fault at the third launch. A loss may also
 * come earlier. */
#include "../opencl/command_buffers.h"

int main(int argc, char **argv)
{
    watchdog();
    CHECK(argc == 2, "give the kind of fault");
    open_device();
    cl_kernel kernel = build_kernel("kernel void k(global int *out) { *out += 1; }", NULL);
    cl_int total = 0;
    cl_mem out = new_buffer(sizeof total, &total);
    SET_ARG(kernel, 0, out);
    CommandBuffer recording = new_command_buffer(queue);
    for (int i = 0; i < 5; i++)
        record_launch(recording, kernel, 1);
    CL(finalize_command_buffer(recording));

    cl_event done;
    CL(enqueue_command_buffer(0, NULL, recording, 0, NULL, &done));
    EXPECT(CL_OUT_OF_RESOURCES, clFinish(queue));
    EQUAL(status_of(done), CL_OUT_OF_RESOURCES);
    if (!strcmp(argv[1], "lose")) {
        EXPECT(CL_OUT_OF_RESOURCES, enqueue_command_buffer(0, NULL, recording, 0, NULL, NULL));
    } else {
        replay(recording);
        read_buffer(out, sizeof total, &total);
        EQUAL(total, 2 + 5);
    }
    CL(release_command_buffer(recording));
    return 0;
}
