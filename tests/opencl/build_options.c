/* Build options are bytes, and one string serves both compiling and linking. */
#include "support.h"

#define LATIN_1 "caf\xe9"

static cl_program from_source(const char *source)
{
    return NEW(clCreateProgramWithSource(context, 1, &source, NULL, &err));
}

static cl_int run(cl_program program)
{
    return run_for_int(NEW(clCreateKernel(program, "k", &err)));
}

static cl_program through_binary(cl_program program)
{
    size_t size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *binary = malloc(size);
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program loaded = NEW(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &err));
    CL(clBuildProgram(loaded, 0, NULL, NULL, NULL, NULL));
    return loaded;
}

static void linking_ignores_the_compilers_options(void)
{
    const char *options = "-cl-std=CL1.2 -D N=7 -UM -I . -cl-mad-enable -Werror -cl-kernel-arg-info";
    cl_program unit = from_source("kernel void k(global int *out) { *out = N; }");
    CL(clCompileProgram(unit, 0, NULL, options, 0, NULL, NULL, NULL, NULL));
    cl_program linked = NEW(clLinkProgram(context, 0, NULL, options, 1, &unit, NULL, NULL, &err));
    EQUAL(run(linked), 7);
    EQUAL(run(through_binary(linked)), 7);
    REFUSED(CL_INVALID_LINKER_OPTIONS, clLinkProgram(context, 0, NULL, "-frobnicate", 1, &unit, NULL, NULL, &err));
}

/* Two values that differ only in a byte which is not UTF-8 are two entries of the cache. */
static void macros_keep_their_bytes(void)
{
    const char *source = "constant char s[] = S; kernel void k(global int *out) { *out = sizeof s * 1000 + (uchar)s[3]; }";
    const char *options = "-DS=\\\"" LATIN_1 "\\\"";
    cl_program program = build(source, options);
    EQUAL(run(program), 5000 + 0xe9);
    EQUAL(run(through_binary(program)), 5000 + 0xe9);
    CHECK(!strcmp(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS), options),
          "CL_PROGRAM_BUILD_OPTIONS is not what was given");
    EQUAL(run(build(source, "-DS=\\\"caf\xe8\\\"")), 5000 + 0xe8);
}

static void paths_keep_their_bytes(void)
{
    mkdir(LATIN_1, 0700);
    write_file(LATIN_1 "/value.h", "#define VALUE 7\n");
    EQUAL(run(build("#include \"value.h\"\nkernel void k(global int *out) { *out = VALUE; }", "-I " LATIN_1)), 7);

    const char *name = LATIN_1 ".h";
    cl_program header = from_source("#define VALUE 8\n");
    cl_program unit = from_source("#include \"" LATIN_1 ".h\"\nkernel void k(global int *out) { *out = VALUE; }");
    CL(clCompileProgram(unit, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    EQUAL(run(NEW(clLinkProgram(context, 0, NULL, NULL, 1, &unit, NULL, NULL, &err))), 8);
}

int main(void)
{
    watchdog();
    char *scratch = enter_scratch();
    open_device();
    linking_ignores_the_compilers_options();
    macros_keep_their_bytes();
    paths_keep_their_bytes();
    remove_scratch(scratch);
    return 0;
}
