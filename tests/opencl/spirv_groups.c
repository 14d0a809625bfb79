/* SPIR-V's instructions for sub-groups and work-groups, beyond those that the Khronos CTS tries. */
#include "support.h"

enum {
    MemoryModel = 14, EntryPoint = 15, Capability = 17, TypeVoid = 19, TypeBool = 20, TypeInt = 21,
    TypeVector = 23, TypeImage = 25, TypePointer = 32, TypeFunction = 33, Constant = 43,
    ConstantNull = 46, Function = 54, FunctionParameter = 55, FunctionEnd = 56, Variable = 59,
    Load = 61, Store = 62, InBoundsPtrAccessChain = 70, Decorate = 71, CompositeConstruct = 80,
    CompositeExtract = 81, IAdd = 128, ISub = 130, Select = 169, INotEqual = 171, Label = 248,
    Return = 253, GroupNonUniformIAdd = 349, GroupNonUniformSMin = 353, GroupNonUniformLogicalAnd = 362,
    GroupNonUniformRotateKHR = 4431, SubgroupShuffleINTEL = 5571, SubgroupShuffleDownINTEL = 5572,
    SubgroupShuffleUpINTEL = 5573, SubgroupShuffleXorINTEL = 5574, SubgroupBlockReadINTEL = 5575,
    SubgroupBlockWriteINTEL = 5576, SubgroupImageBlockReadINTEL = 5577, SubgroupImageBlockWriteINTEL = 5578,
    GroupIMulKHR = 6401, GroupBitwiseXorKHR = 6405,
};
enum { BuiltIn = 11, SubgroupLocalInvocationId = 41 };
enum { Reduce, InclusiveScan, ExclusiveScan, ClusteredReduce };

/* The scopes of a work-group and a sub-group are the numbers 2 and 3. */
enum { K = 1, OUT, IMAGE, VOID, BOOL, UINT, PAIR, IMAGE_TYPE, POINTER, INPUT_POINTER, SIGNATURE, ZERO, ONE,
       TWO, THREE, FOUR, ORIGIN, LANE_VARIABLE, ENTRY, LANE, NEXT, IS_LATER, OWN, A, B, RESULT, BOUND,
       WORK_GROUP = TWO, SUB_GROUP = THREE };

#define CAPACITY 256

typedef struct {
    const cl_uint *start;
    size_t bytes;
} Words;
#define WORDS(...) ((Words){(cl_uint[]){__VA_ARGS__}, sizeof((cl_uint[]){__VA_ARGS__})})

static cl_uint out[CAPACITY], size;

/* Runs one whole sub-group, whose work-items store RESULT in their own word of OUT. NEXT is LANE + 1.
 * Word `i` of OUT and of the one row of IMAGE starts as `1000 + i`. */
static void run(Words body)
{
    Words parts[] = {
        WORDS(0x07230203, 0x00010400, 0, BOUND, 0, OP(Capability, 4), OP(Capability, 6), OP(MemoryModel, 2, 2),
              OP(EntryPoint, 6, K, 'k', LANE_VARIABLE), OP(Decorate, LANE_VARIABLE, BuiltIn, SubgroupLocalInvocationId),
              OP(TypeVoid, VOID), OP(TypeBool, BOOL), OP(TypeInt, UINT, 32, 0), OP(TypeVector, PAIR, UINT, 2),
              OP(TypeImage, IMAGE_TYPE, VOID, 1, 0, 0, 0, 0, 0, 2), OP(TypePointer, POINTER, 5, UINT),
              OP(TypePointer, INPUT_POINTER, 1, UINT), OP(TypeFunction, SIGNATURE, VOID, POINTER, IMAGE_TYPE),
              OP(Constant, UINT, ZERO, 0), OP(Constant, UINT, ONE, 1), OP(Constant, UINT, TWO, 2),
              OP(Constant, UINT, THREE, 3), OP(Constant, UINT, FOUR, 4), OP(ConstantNull, PAIR, ORIGIN),
              OP(Variable, INPUT_POINTER, LANE_VARIABLE, 1), OP(Function, VOID, K, 0, SIGNATURE),
              OP(FunctionParameter, POINTER, OUT), OP(FunctionParameter, IMAGE_TYPE, IMAGE), OP(Label, ENTRY),
              OP(Load, UINT, LANE, LANE_VARIABLE), OP(IAdd, UINT, NEXT, LANE, ONE),
              OP(INotEqual, BOOL, IS_LATER, LANE, ZERO), OP(InBoundsPtrAccessChain, POINTER, OWN, OUT, LANE)),
        body,
        WORDS(OP(Store, OWN, RESULT), BARE_OP(Return), BARE_OP(FunctionEnd)),
    };
    char module[1024], *end = module;
    for (size_t i = 0; i < COUNT(parts); i++)
        end = mempcpy(end, parts[i].start, parts[i].bytes);
    cl_program program = NEW(clCreateProgramWithIL(context, module, end - module, &err));
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    size = INFO(size_t, clGetKernelSubGroupInfo, kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                sizeof(size_t), &(size_t){64});
    if (size < 4)
        SKIP("this device's sub-groups have one work-item");

    for (size_t i = 0; i < CAPACITY; i++)
        out[i] = 1000 + i;
    cl_image_format format = {CL_R, CL_UNSIGNED_INT32};
    cl_mem image = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, CAPACITY, 1, 0, out, &err));
    cl_mem buffer = new_buffer(sizeof out, out);
    SET_ARG(kernel, 0, buffer);
    SET_ARG(kernel, 1, image);
    launch(kernel, size, size);
    read_buffer(buffer, sizeof out, out);
}

#define GIVES(wanted, ...)                          \
    do {                                            \
        run(WORDS(__VA_ARGS__));                    \
        for (cl_uint lane = 0; lane < size; lane++) \
            EQUAL(out[lane], (cl_uint)(wanted));    \
    } while (0)

int main(void)
{
    watchdog();
    open_device();
    GIVES(lane * (lane + 1) / 2, OP(GroupNonUniformIAdd, UINT, RESULT, SUB_GROUP, ExclusiveScan, NEXT));
    GIVES(-(lane | 3), OP(ISub, UINT, A, ZERO, LANE),
          OP(GroupNonUniformSMin, UINT, RESULT, SUB_GROUP, ClusteredReduce, A, FOUR));
    GIVES(lane == 0, OP(GroupNonUniformLogicalAnd, BOOL, A, SUB_GROUP, ExclusiveScan, IS_LATER),
          OP(Select, UINT, RESULT, A, ONE, ZERO));
    GIVES(2ul << lane, OP(GroupIMulKHR, UINT, RESULT, WORK_GROUP, InclusiveScan, TWO));
    GIVES(size, OP(GroupBitwiseXorKHR, UINT, RESULT, SUB_GROUP, Reduce, NEXT));

    GIVES((lane + 3) % size / 4 * 4 + lane % 4, OP(GroupNonUniformRotateKHR, UINT, A, SUB_GROUP, LANE, ONE, FOUR),
          OP(GroupNonUniformRotateKHR, UINT, B, SUB_GROUP, LANE, THREE), OP(SubgroupShuffleINTEL, UINT, RESULT, A, B));
    GIVES(lane ^ 3, OP(SubgroupShuffleXorINTEL, UINT, RESULT, LANE, THREE));
    GIVES(lane + 2 < size ? lane + 2 : lane + 3 - size, OP(SubgroupShuffleDownINTEL, UINT, RESULT, LANE, NEXT, TWO));
    GIVES(lane >= 2 ? lane - 1 : lane + size - 2, OP(SubgroupShuffleUpINTEL, UINT, RESULT, LANE, NEXT, TWO));

    GIVES(1000 + size + lane, OP(SubgroupBlockReadINTEL, PAIR, A, OUT), OP(CompositeExtract, UINT, RESULT, A, 1),
          OP(CompositeConstruct, PAIR, B, LANE, NEXT), OP(SubgroupBlockWriteINTEL, OUT, B));
    for (cl_uint lane = 0; lane < size; lane++)
        EQUAL(out[size + lane], lane + 1);
    GIVES(1001 + 2 * lane, OP(SubgroupImageBlockReadINTEL, UINT, A, IMAGE, ORIGIN), OP(IAdd, UINT, B, A, NEXT),
          OP(SubgroupImageBlockWriteINTEL, IMAGE, ORIGIN, B), OP(SubgroupImageBlockReadINTEL, UINT, RESULT, IMAGE, ORIGIN));
    return 0;
}
