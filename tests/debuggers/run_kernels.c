/* Usage: run_kernels OPTIONS KERNEL...
 * Enqueues kernels of kernels.cl, each on 8 work-items in groups of 4, and only then waits. */
#include "../opencl/support.h"

int main(int argc, char **argv)
{
    static char source[1 << 16];
    cl_int data[8] = {0}, scale = 10;
    FILE *file = fopen("tests/debuggers/kernels.cl", "r");
    CHECK(file && fread(source, 1, sizeof source - 1, file), "cannot read the kernels");
    alarm(TIME_LIMIT);
    open_device();
    cl_program program = build(source, argv[1]);
    cl_mem buffer = new_buffer(sizeof data, data);
    for (int index = 2; index < argc; index++) {
        cl_kernel kernel = NEW(clCreateKernel(program, argv[index], &err));
        SET_ARG(kernel, 0, buffer);
        SET_ARG(kernel, 1, scale);
        launch(kernel, COUNT(data), 4);
    }
    if (clFinish(queue) != CL_SUCCESS)
        return 3;
    read_buffer(buffer, sizeof data, data);
    printf("results: %d %d\n", data[0], data[7]);
    return 0;
}
