/* A SPIR-V module's hints are dropped, whatever extension they belong to. What it demands is either
 * done or refused with a reason; it never runs in another way. */
#include "support.h"

enum {
    MemoryModel = 14, EntryPoint = 15, ExecutionMode = 16, Capability = 17, TypeVoid = 19,
    TypeBool = 20, TypeInt = 21, TypeFloat = 22, TypePointer = 32, TypeFunction = 33, Constant = 43,
    SpecConstantFalse = 49, Function = 54, FunctionParameter = 55, FunctionEnd = 56, Variable = 59,
    Store = 62, CopyMemory = 63, Decorate = 71, ConvertFToU = 109, FAdd = 129, FDiv = 136, Label = 248,
    Branch = 249, BranchConditional = 250, Return = 253, Unreachable = 255, GroupIAdd = 264,
    AbsISubINTEL = 5587, LoopControlINTEL = 5887, AliasDomainDeclINTEL = 5911,
    AliasScopeDeclINTEL = 5912, AliasScopeListDeclINTEL = 5913, FPGARegINTEL = 5949,
    ArithmeticFenceEXT = 6145, SubgroupBlockPrefetchINTEL = 6221,
};
enum { Finalizer = 34, SubgroupSize = 35, SubgroupsPerWorkgroup = 36, DenormPreserve = 4459,
       DenormFlushToZero = 4460, RoundingModeRTZ = 4463 };
enum { SpecId = 1, FPRoundingMode = 39, FPMaxErrorINTEL = 6170 };
enum { Aligned = 2, AliasScopeINTEL = 0x10000, NoAliasINTEL = 0x20000 };

enum { K = 1, OUT, VOID, BOOL, UINT, FLOAT, POINTER, PRIVATE_POINTER, SIGNATURE, ONE, SUB_GROUP, NINE,
       FLOAT_ONE, SWITCH, ENTRY, A, B, DOMAIN, SCOPE, LIST, THEN, AFTER, BOUND };

typedef struct {
    const cl_uint *start;
    size_t bytes;
} Words;
#define WORDS(...) ((Words){(cl_uint[]){__VA_ARGS__}, sizeof((cl_uint[]){__VA_ARGS__})})

/* kernel void k(global uint *OUT) { body }; the annotations are modes and decorations. */
static cl_program module_of(Words annotations, Words body)
{
    Words parts[] = {
        WORDS(0x07230203, 0x00010400, 0, BOUND, 0, OP(Capability, 4), OP(Capability, 6),
              OP(MemoryModel, 2, 2), OP(EntryPoint, 6, K, 'k')),
        annotations,
        WORDS(OP(TypeVoid, VOID), OP(TypeBool, BOOL), OP(TypeInt, UINT, 32, 0), OP(TypeFloat, FLOAT, 32),
              OP(TypePointer, POINTER, 5, UINT), OP(TypePointer, PRIVATE_POINTER, 7, UINT),
              OP(TypeFunction, SIGNATURE, VOID, POINTER), OP(Constant, UINT, ONE, 1),
              OP(Constant, UINT, SUB_GROUP, 3), OP(Constant, UINT, NINE, 9),
              OP(Constant, FLOAT, FLOAT_ONE, 0x3f800000), OP(SpecConstantFalse, BOOL, SWITCH),
              OP(Function, VOID, K, 0, SIGNATURE), OP(FunctionParameter, POINTER, OUT), OP(Label, ENTRY)),
        body,
        WORDS(BARE_OP(Return), BARE_OP(FunctionEnd)),
    };
    char module[1024], *end = module;
    for (size_t i = 0; i < COUNT(parts); i++)
        end = mempcpy(end, parts[i].start, parts[i].bytes);
    return NEW(clCreateProgramWithIL(context, module, end - module, &err));
}

static cl_kernel kernel_of(cl_program program)
{
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return NEW(clCreateKernel(program, "k", &err));
}

static void expect_refusal(cl_program program, const char *reason)
{
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG), reason);
}

static void hints(void)
{
    Words scopes = WORDS(OP(AliasDomainDeclINTEL, DOMAIN), OP(AliasScopeDeclINTEL, SCOPE, DOMAIN),
                         OP(AliasScopeListDeclINTEL, LIST, SCOPE));
    Words bodies[] = {
        WORDS(OP(Store, OUT, NINE, Aligned | AliasScopeINTEL, 4, LIST)),
        WORDS(OP(Variable, PRIVATE_POINTER, A, 7, NINE),
              OP(CopyMemory, OUT, A, AliasScopeINTEL | NoAliasINTEL, LIST, LIST, Aligned, 4)),
        WORDS(OP(FPGARegINTEL, UINT, A, NINE), OP(Store, OUT, A)),
        WORDS(OP(ArithmeticFenceEXT, FLOAT, A, FLOAT_ONE), OP(Store, OUT, NINE)),
        WORDS(OP(SubgroupBlockPrefetchINTEL, OUT, ONE), OP(Store, OUT, NINE)),
        WORDS(OP(LoopControlINTEL, 1), OP(Branch, AFTER), OP(Label, AFTER), OP(Store, OUT, NINE)),
    };
    for (size_t i = 0; i < COUNT(bodies); i++)
        EQUAL(run_for_int(kernel_of(module_of(scopes, bodies[i]))), 9);
}

static void other_vendors_instructions_count_only_if_reached(void)
{
    cl_program program = module_of(
        WORDS(OP(Decorate, SWITCH, SpecId, 0)),
        WORDS(OP(Store, OUT, NINE), OP(BranchConditional, SWITCH, THEN, AFTER), OP(Label, THEN),
              OP(AbsISubINTEL, UINT, A, ONE, ONE), OP(Store, OUT, A), OP(Branch, AFTER), OP(Label, AFTER)));
    cl_kernel kernel = kernel_of(program);
    EQUAL(run_for_int(kernel), 9);
    CL(clReleaseKernel(kernel));
    CL(clSetProgramSpecializationConstant(program, 0, 1, &(char){1}));
    expect_refusal(program, "does not support the SPIR-V instruction OpAbsISubINTEL");
}

static void unreachable_stops_the_work_item(void)
{
    Words body = WORDS(OP(Store, OUT, NINE), BARE_OP(Unreachable), OP(Label, AFTER));
    EQUAL(run_for_int(kernel_of(module_of(WORDS(), body))), 9);
}

static void floating_point_modes(void)
{
    Words add = WORDS(OP(FAdd, FLOAT, A, FLOAT_ONE, FLOAT_ONE), OP(ConvertFToU, UINT, B, A), OP(Store, OUT, B));
    EQUAL(run_for_int(kernel_of(module_of(WORDS(OP(ExecutionMode, K, DenormPreserve, 32)), add))), 2);
    expect_refusal(module_of(WORDS(OP(ExecutionMode, K, DenormFlushToZero, 32)), add), "DenormFlushToZero");
    expect_refusal(module_of(WORDS(OP(ExecutionMode, K, RoundingModeRTZ, 32)), add), "RoundingModeRTZ");
    expect_refusal(module_of(WORDS(OP(ExecutionMode, K, Finalizer)), add), "Finalizer");
    expect_refusal(module_of(WORDS(OP(ExecutionMode, K, 9999)), add), "execution mode 9999");
    expect_refusal(module_of(WORDS(OP(Decorate, A, FPRoundingMode, 1)), add), "FPRoundingMode");
    Words divide = WORDS(OP(FDiv, FLOAT, A, FLOAT_ONE, FLOAT_ONE), OP(ConvertFToU, UINT, B, A), OP(Store, OUT, B));
    EQUAL(run_for_int(kernel_of(module_of(WORDS(OP(Decorate, A, FPMaxErrorINTEL, 0x40200000 /* 2.5 */)), divide))), 1);
    expect_refusal(module_of(WORDS(OP(Decorate, A, FPMaxErrorINTEL, 0x3f000000 /* 0.5 */)), divide), "FPMaxError");
}

static size_t sub_group_info(cl_kernel kernel, cl_kernel_sub_group_info name)
{
    return INFO(size_t, clGetKernelSubGroupInfo, kernel, device, name, sizeof(size_t), &(size_t){64});
}

static void sub_group_modes(void)
{
    Words count_members = WORDS(OP(GroupIAdd, UINT, A, SUB_GROUP, 0, ONE), OP(Store, OUT, A));
    size_t size = sub_group_info(kernel_of(module_of(WORDS(), count_members)), CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
    expect_refusal(module_of(WORDS(OP(ExecutionMode, K, SubgroupSize, 2)), count_members), "sub-groups of 2");

    cl_kernel kernel = kernel_of(module_of(
        WORDS(OP(ExecutionMode, K, SubgroupSize, size), OP(ExecutionMode, K, SubgroupsPerWorkgroup, 3)), count_members));
    EQUAL(sub_group_info(kernel, CL_KERNEL_COMPILE_NUM_SUB_GROUPS), 3);
    cl_uint members = 0;
    cl_mem out = new_buffer(sizeof members, &members);
    SET_ARG(kernel, 0, out);
    size_t items = 6 * size, wrong_group = 2 * size;
    EXPECT(CL_INVALID_WORK_GROUP_SIZE, clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &wrong_group, 0, NULL, NULL));
    launch(kernel, items, 3 * size);
    launch(kernel, items, 0);
    read_buffer(out, sizeof members, &members);
    EQUAL(members, size);
}

int main(void)
{
    watchdog();
    open_device();
    hints();
    other_vendors_instructions_count_only_if_reached();
    unreachable_stops_the_work_item();
    floating_point_modes();
    sub_group_modes();
    return 0;
}
