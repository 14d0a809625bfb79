/* A program from SPIR-V builds, takes specialisation constants, and survives as a binary. */
#include "support.h"

enum { K = 1, VOID, UINT, POINTER, SIGNATURE, ANSWER, OUT, ENTRY, BOUND };
enum { SPEC_ID = 101, DEFAULT = 7 };

/* kernel void k(global uint *out) { *out = ANSWER; } */
static cl_uint module[] = {
    0x07230203, 0x00010000, 0, BOUND, 0,
    OP(17, 4),                          /* OpCapability Addresses */
    OP(17, 6),                          /* OpCapability Kernel */
    OP(14, 2, 2),                       /* OpMemoryModel Physical64 OpenCL */
    OP(15, 6, K, 'k'),                  /* OpEntryPoint Kernel */
    OP(71, ANSWER, 1, SPEC_ID),         /* OpDecorate SpecId */
    OP(19, VOID),                       /* OpTypeVoid */
    OP(21, UINT, 32, 0),                /* OpTypeInt */
    OP(32, POINTER, 5, UINT),           /* OpTypePointer CrossWorkgroup */
    OP(33, SIGNATURE, VOID, POINTER),   /* OpTypeFunction */
    OP(50, UINT, ANSWER, DEFAULT),      /* OpSpecConstant */
    OP(54, VOID, K, 0, SIGNATURE),      /* OpFunction */
    OP(55, POINTER, OUT),               /* OpFunctionParameter */
    OP(248, ENTRY),                     /* OpLabel */
    OP(62, OUT, ANSWER),                /* OpStore */
    BARE_OP(253),                       /* OpReturn */
    BARE_OP(56),                        /* OpFunctionEnd */
};

enum { ULONG = BOUND, TRIPLE, TRIPLE_POINTER, GLOBAL_SIZE, SIZES, WIDTH, NARROWED, OLD_BOUND };

/* *out = get_global_size(0), with the built-in variable among the constants, as early translators had it */
static const cl_uint old_module[] = {
    0x07230203, 0x00010000, 0, OLD_BOUND, 0,
    OP(17, 4), OP(17, 6), OP(17, 11),       /* OpCapability Addresses, Kernel, Int64 */
    OP(14, 2, 2),                           /* OpMemoryModel Physical64 OpenCL */
    OP(15, 6, K, 'k'),                      /* OpEntryPoint Kernel */
    OP(71, GLOBAL_SIZE, 11, 31),            /* OpDecorate BuiltIn GlobalSize */
    OP(19, VOID),                           /* OpTypeVoid */
    OP(21, UINT, 32, 0),                    /* OpTypeInt */
    OP(21, ULONG, 64, 0),                   /* OpTypeInt */
    OP(23, TRIPLE, ULONG, 3),               /* OpTypeVector */
    OP(32, TRIPLE_POINTER, 0, TRIPLE),      /* OpTypePointer UniformConstant */
    OP(32, POINTER, 5, UINT),               /* OpTypePointer CrossWorkgroup */
    OP(33, SIGNATURE, VOID, POINTER),       /* OpTypeFunction */
    OP(59, TRIPLE_POINTER, GLOBAL_SIZE, 0), /* OpVariable UniformConstant */
    OP(54, VOID, K, 0, SIGNATURE),          /* OpFunction */
    OP(55, POINTER, OUT),                   /* OpFunctionParameter */
    OP(248, ENTRY),                         /* OpLabel */
    OP(61, TRIPLE, SIZES, GLOBAL_SIZE),     /* OpLoad */
    OP(81, ULONG, WIDTH, SIZES, 0),         /* OpCompositeExtract */
    OP(113, UINT, NARROWED, WIDTH),         /* OpUConvert */
    OP(62, OUT, NARROWED),                  /* OpStore */
    BARE_OP(253),                           /* OpReturn */
    BARE_OP(56),                            /* OpFunctionEnd */
};

static cl_int build_and_run(cl_program program)
{
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    cl_int result = run_for_int(kernel);
    CL(clReleaseKernel(kernel));
    return result;
}

int main(void)
{
    watchdog();
    open_device();
    CONTAINS(INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_IL_VERSION), "SPIR-V_1.0");
    cl_program program = NEW(clCreateProgramWithIL(context, module, sizeof module, &err));
    EQUAL(build_and_run(program), DEFAULT);

    cl_uint answer = 42, copy[COUNT(module)];
    EXPECT(CL_INVALID_SPEC_ID, clSetProgramSpecializationConstant(program, 1, sizeof answer, &answer));
    EXPECT(CL_INVALID_VALUE, clSetProgramSpecializationConstant(program, SPEC_ID, 2, &answer));
    CL(clSetProgramSpecializationConstant(program, SPEC_ID, sizeof answer, &answer));
    EQUAL(build_and_run(program), answer);
    CL(clGetProgramInfo(program, CL_PROGRAM_IL, sizeof copy, copy, NULL));
    CHECK(!memcmp(copy, module, sizeof module), "CL_PROGRAM_IL is not the module");

    size_t size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *binary = malloc(size);
    CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    EQUAL(build_and_run(NEW(clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &err))), answer);

    EQUAL(build_and_run(NEW(clCreateProgramWithIL(context, old_module, sizeof old_module, &err))), 1);

    REFUSED(CL_INVALID_VALUE, clCreateProgramWithIL(context, "kernel void k(void) {}  ", 24, &err));
    REFUSED(CL_INVALID_VALUE, clCreateProgramWithIL(context, module, sizeof module - 12, &err));
    module[COUNT(module) - 3] = BOUND + 5; /* the store's value is now undefined */
    program = NEW(clCreateProgramWithIL(context, module, sizeof module, &err));
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG), "OpStore");
    return 0;
}
