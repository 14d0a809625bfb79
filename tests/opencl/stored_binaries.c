/* Program binaries that earlier releases wrote still load and run. Never rewrite one: add a file
 * for each new format. They were built from stored/program.cl with -DSCALE=100. */
#include "support.h"

__asm__(".section .rodata\n"
        "format_1: .incbin \"tests/opencl/stored/format_1.bin\"\n"
        "format_1_end:\n"
        ".previous\n");
extern const unsigned char format_1[], format_1_end[];

static void check_binary(const unsigned char *binary, size_t size)
{
    cl_program program = NEW(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    CONTAINS(INFO_TEXT(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_TYPE_NAME), "Pair");
    cl_int sum = 0;
    cl_float angle = 0;
    struct { cl_char small; cl_long large; } pair = {1, 2};
    cl_mem out = new_buffer(sizeof sum, &sum), angles = new_buffer(sizeof angle, &angle);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, angles);
    SET_ARG(kernel, 2, pair);
    CL(clSetKernelArg(kernel, 3, 4 * sizeof sum, NULL));
    launch(kernel, 4, 0);
    read_buffer(out, sizeof sum, &sum);
    EQUAL(sum, 1700 + 4 * 13);

    cl_uchar pixels[2] = {30, 40};
    cl_mem image = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &(cl_image_format){CL_R, CL_UNSIGNED_INT8},
                                       2, 1, 0, pixels, &err));
    cl_sampler sampler = NEW(clCreateSampler(context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, &err));
    kernel = NEW(clCreateKernel(program, "width", &err));
    SET_ARG(kernel, 1, image);
    SET_ARG(kernel, 2, sampler);
    EQUAL(run_for_int(kernel), 42);
}

int main(void)
{
    watchdog();
    open_device();
    check_binary(format_1, format_1_end - format_1);
    return 0;
}
