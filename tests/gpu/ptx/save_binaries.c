/* Preloaded into an OpenCL program, this saves the binary of every program that it takes a kernel
 * from, in the folder that SAVED_BINARIES names. A file is named after its checksum. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEVICES = 16 };

static void save(cl_program program)
{
    /* The file would take the place of a closed stream, and get what is written to that. */
    for (int stream = 0; stream < 3; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            return;
    size_t sizes[MAX_DEVICES] = {0};
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, NULL) || !sizes[0])
        return;
    unsigned char *binaries[MAX_DEVICES] = {malloc(sizes[0])};
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binaries, binaries, NULL))
        abort();

    uint64_t checksum;
    memcpy(&checksum, binaries[0] + sizes[0] - sizeof checksum, sizeof checksum);
    char path[4096];
    snprintf(path, sizeof path, "%s/%016lx.bin", getenv("SAVED_BINARIES"), checksum);
    FILE *file = fopen(path, "wbx");
    if (file && (fwrite(binaries[0], sizes[0], 1, file) != 1 || fclose(file)))
        abort();
    free(binaries[0]);
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *error)
{
    cl_kernel (*original)(cl_program, const char *, cl_int *) = dlsym(RTLD_NEXT, "clCreateKernel");
    cl_kernel kernel = original(program, name, error);
    if (kernel)
        save(program);
    return kernel;
}
