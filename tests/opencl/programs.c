/* Build logs, rebuilding, program binaries, embedded headers, and what kernels say of themselves. */
#include "support.h"

static cl_program from_source(const char *source)
{
    return NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
}

static char *log_of(cl_program program)
{
    return INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
}

static cl_build_status build_status(cl_program program)
{
    return INFO(cl_build_status, clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_STATUS);
}

static cl_uint binary_type(cl_program program)
{
    return INFO(cl_uint, clGetProgramBuildInfo, program, device, CL_PROGRAM_BINARY_TYPE);
}

static cl_int result_of(cl_program program)
{
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    cl_int result = run_for_int(kernel);
    CL(clReleaseKernel(kernel));
    return result;
}

static void failure_then_rebuild(void)
{
    cl_program program = from_source("kernel void k(global int *out)\n{\n    *out = VALUE;\n}\n");
    EQUAL(build_status(program), CL_BUILD_NONE);
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    EQUAL(build_status(program), CL_BUILD_ERROR);
    CONTAINS(log_of(program), ":3:12:");
    CONTAINS(log_of(program), "VALUE");

    CL(clBuildProgram(program, 0, NULL, "-DVALUE=5", NULL, NULL));
    EQUAL(build_status(program), CL_BUILD_SUCCESS);
    EQUAL(result_of(program), 5);
    /* A launch that has not ended yet must not count as an attached kernel. */
    CL(clBuildProgram(program, 0, NULL, "-DVALUE=6", NULL, NULL));
    EQUAL(result_of(program), 6);
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS), "-DVALUE=6");

    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel(program, "k", &err));
}

static void source_in_pieces(void)
{
    /* Some programs count the terminator in a length. */
    const char *pieces[] = {"kernel void k(global int *out) IGNORED", "{ *out = 3; ", "}"};
    size_t lengths[] = {31, 0, 2};
    cl_program program = NEW(clCreateProgramWithSource(context, 3, pieces, lengths, &err));
    CL(clBuildProgram(program, 0, NULL, "-Werror", NULL, NULL));
    EQUAL(result_of(program), 3);
    CONTAINS(INFO_TEXT(clGetProgramInfo, program, CL_PROGRAM_SOURCE), "*out) { *out = 3; }");
}

static unsigned char *binary_of(cl_program program, size_t *size)
{
    *size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    unsigned char *binary = malloc(*size);
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    return binary;
}

static cl_program from_binary(const unsigned char *binary, size_t size)
{
    cl_int status = 1;
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, &binary, &status, &err);
    EQUAL(status, err);
    return program;
}

static void binaries(void)
{
    size_t size;
    cl_program original = build("kernel void k(global int *out) { *out = N; }", "-DN=41");
    unsigned char *binary = binary_of(original, &size);
    cl_program loaded = NEW(from_binary(binary, size));
    EQUAL(binary_type(loaded), CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    CL(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
    EQUAL(result_of(loaded), 41);

    for (int i = 0; i < 200; i++) {
        REFUSED(CL_INVALID_BINARY, from_binary(binary, 1 + random_below(size - 1)));
        size_t at = random_below(size);
        int flip = 1 << random_below(8);
        binary[at] ^= flip;
        REFUSED(CL_INVALID_BINARY, from_binary(binary, size));
        binary[at] ^= flip;
    }
}

static void objects_and_headers(void)
{
    const char *name = "inner/seven.h";
    cl_program header = from_source("int seven(void);");
    cl_program caller = from_source("#include \"inner/seven.h\"\n"
                                    "kernel void k(global int *out) { *out = seven(); }");
    cl_program callee = from_source("int seven(void) { return 7; }");
    CL(clCompileProgram(caller, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    CL(clCompileProgram(callee, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));

    cl_program unresolved = clLinkProgram(context, 0, NULL, NULL, 1, &caller, NULL, NULL, &err);
    EQUAL(err, CL_LINK_PROGRAM_FAILURE);
    CONTAINS(log_of(unresolved), "seven");

    size_t size;
    unsigned char *binary = binary_of(callee, &size);
    cl_program inputs[] = {caller, NEW(from_binary(binary, size))};
    EQUAL(binary_type(inputs[1]), CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    EQUAL(result_of(NEW(clLinkProgram(context, 0, NULL, NULL, 2, inputs, NULL, NULL, &err))), 7);
}

static void kernel_descriptions(void)
{
    cl_program program = build(
        "kernel __attribute__((reqd_work_group_size(2, 1, 1)))\n"
        "void k(global int *restrict out, int n, local volatile float4 *scratch) { *out = n; }\n"
        "kernel void other(void) {}\n", "-cl-kernel-arg-info");
    CONTAINS(INFO_TEXT(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES), "k;other");
    cl_kernel all[2];
    EXPECT(CL_INVALID_VALUE, clCreateKernelsInProgram(program, 1, all, NULL));
    CL(clCreateKernelsInProgram(program, 2, all, NULL));
    cl_kernel kernel = all[0];
    EQUAL(INFO(cl_uint, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS), 3);
    CONTAINS(INFO_TEXT(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES), "reqd_work_group_size(2,1,1)");
    CONTAINS(INFO_TEXT(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_NAME), "scratch");
    CONTAINS(INFO_TEXT(clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_TYPE_NAME), "float4*");
    EQUAL(INFO(cl_uint, clGetKernelArgInfo, kernel, 2, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
          CL_KERNEL_ARG_ADDRESS_LOCAL);
    EQUAL(INFO(cl_ulong, clGetKernelArgInfo, kernel, 0, CL_KERNEL_ARG_TYPE_QUALIFIER),
          CL_KERNEL_ARG_TYPE_RESTRICT);

    /* A clone has the arguments of its moment, and a launch those of its enqueue. */
    cl_int first = 1, second = 2, got = 0;
    cl_mem out = new_buffer(sizeof got, &got);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, first);
    CL(clSetKernelArg(kernel, 2, 4096, NULL));
    EQUAL(INFO(cl_ulong, clGetKernelWorkGroupInfo, kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE), 4096);
    cl_kernel clone = NEW(clCloneKernel(kernel, &err));
    SET_ARG(kernel, 1, second);
    cl_event gate = NEW(clCreateUserEvent(context, &err));
    CL(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
    launch(clone, 2, 0);
    SET_ARG(clone, 1, second);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    read_buffer(out, sizeof got, &got);
    EQUAL(got, first);
}

int main(void)
{
    watchdog();
    open_device();
    failure_then_rebuild();
    source_in_pieces();
    binaries();
    objects_and_headers();
    kernel_descriptions();
    return 0;
}
