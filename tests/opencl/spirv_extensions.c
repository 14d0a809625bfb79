/* What the device's SPIR-V queries list works in a module. So do constructors and image operands. */
#include "support.h"

enum { INSTRUCTION_SETS = 0x12B9, EXTENSIONS, CAPABILITIES };
enum {
    MemoryModel = 14, EntryPoint = 15, ExecutionMode = 16, Capability = 17, TypeVoid = 19, TypeBool = 20,
    TypeInt = 21, TypeFloat = 22, TypeVector = 23, TypeImage = 25, TypeArray = 28, TypeStruct = 30,
    TypePointer = 32, TypeFunction = 33, Constant = 43, ConstantComposite = 44, Function = 54,
    FunctionParameter = 55, FunctionEnd = 56, Variable = 59, Load = 61, Store = 62, Decorate = 71,
    CompositeExtract = 81, ImageWrite = 99, UConvert = 113, ConvertPtrToU = 117, Bitcast = 124, IAdd = 128, UDiv = 134,
    Any = 154, Select = 169, BitFieldInsert = 201, BitFieldSExtract = 202, BitFieldUExtract = 203, Label = 248,
    Return = 253, FmaKHR = 4427, SDot = 4450, UDot = 4451, SUDot = 4452, SDotAccSat = 4453, UDotAccSat = 4454,
    ReadClockKHR = 5056, ConstantFunctionPointerINTEL = 5600, AtomicFMinEXT = 5614, AtomicFMaxEXT = 5615,
    AtomicFAddEXT = 6035, ConstantCompositeContinuedINTEL = 6091,
};
enum { ShaderClockKHR = 5055, AtomicFloat32MinMaxEXT = 5612, DotProductInputAll = 6016, DotProductInput4x8Bit,
       DotProductInput4x8BitPacked, BitInstructions = 6025, AtomicFloat32AddEXT = 6033 };
enum { Initializer = 33, LinkageAttributes = 41, CodeSectionINTEL = 5605 };
enum { Lod = 2, ConstOffset = 8, ZeroExtend = 0x2000, Nontemporal = 0x4000 };
enum { K = 1, START, VOID, SHORT, UINT, LONG, FLOAT, SHORT2, UINT4, POINTER, FLOAT_POINTER, IMAGE, SIGNATURE,
       NO_PARAMETERS, ZERO, DEVICE, FOUR, BYTES, MOST, SHORT_FOUR, SHORT_MINUS_ONE, PAIR, PIXEL, FLOAT_TWO, GLOBAL,
       BOOL, CODE_POINTER, ROW, ROWS, ROWS_POINTER, LIST, OUT, PICTURE, ENTRY, START_ENTRY, BEFORE, AFTER, A, B, C, D, BOUND };

typedef struct {
    const cl_uint *start;
    size_t bytes;
} Words;
#define WORDS(...) ((Words){(cl_uint[]){__VA_ARGS__}, sizeof((cl_uint[]){__VA_ARGS__})})
#define TEXT(four) (four[0] | four[1] << 8 | four[2] << 16 | four[3] << 24)

/* kernel void k(global uint *OUT, write_only image1d_t PICTURE) { body }. START adds 4 to GLOBAL. */
static cl_program module_of(Words annotations, Words declarations, Words body)
{
    Words parts[] = {
        WORDS(0x07230203, 0x00010600, 0, BOUND, 0, OP(Capability, 4), OP(Capability, 6),
              OP(MemoryModel, 2, 2), OP(EntryPoint, 6, K, 'k')),
        annotations,
        WORDS(OP(TypeVoid, VOID), OP(TypeInt, SHORT, 16, 0), OP(TypeInt, UINT, 32, 0), OP(TypeInt, LONG, 64, 0),
              OP(TypeFloat, FLOAT, 32), OP(TypeVector, SHORT2, SHORT, 2), OP(TypeVector, UINT4, UINT, 4),
              OP(TypePointer, POINTER, 5, UINT), OP(TypePointer, FLOAT_POINTER, 5, FLOAT),
              OP(TypeImage, IMAGE, VOID, 0, 0, 0, 0, 0, 0, 1), OP(TypeFunction, SIGNATURE, VOID, POINTER, IMAGE),
              OP(TypeFunction, NO_PARAMETERS, VOID), OP(Constant, UINT, ZERO, 0), OP(Constant, UINT, DEVICE, 1),
              OP(Constant, UINT, FOUR, 4), OP(Constant, UINT, BYTES, 0x010280ff), OP(Constant, UINT, MOST, INT32_MAX),
              OP(Constant, SHORT, SHORT_FOUR, 4), OP(Constant, SHORT, SHORT_MINUS_ONE, 0xffff),
              OP(ConstantComposite, SHORT2, PAIR, SHORT_FOUR, SHORT_MINUS_ONE),
              OP(ConstantComposite, UINT4, PIXEL, BYTES, ZERO, ZERO, ZERO), OP(Constant, FLOAT, FLOAT_TWO, 0x40000000),
              OP(Variable, POINTER, GLOBAL, 5, FOUR), OP(TypeBool, BOOL)),
        declarations,
        WORDS(OP(Function, VOID, START, 0, NO_PARAMETERS), OP(Label, START_ENTRY), OP(Load, UINT, BEFORE, GLOBAL),
              OP(IAdd, UINT, AFTER, BEFORE, FOUR), OP(Store, GLOBAL, AFTER), BARE_OP(Return), BARE_OP(FunctionEnd),
              OP(Function, VOID, K, 0, SIGNATURE), OP(FunctionParameter, POINTER, OUT),
              OP(FunctionParameter, IMAGE, PICTURE), OP(Label, ENTRY)),
        body,
        WORDS(BARE_OP(Return), BARE_OP(FunctionEnd)),
    };
    char module[2048], *end = module;
    for (size_t i = 0; i < COUNT(parts); i++)
        end = mempcpy(end, parts[i].start, parts[i].bytes);
    return NEW(clCreateProgramWithIL(context, module, end - module, &err));
}

static cl_mem picture;

static cl_int run(cl_program program)
{
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = NEW(clCreateKernel(program, "k", &err));
    SET_ARG(kernel, 1, picture);
    return run_for_int(kernel);
}

static void expect_refusal(cl_program program, const char *reason)
{
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG), reason);
}

/* What the instructions leave in A. */
#define RESULT_OF(...) run(module_of(WORDS(), WORDS(), WORDS(__VA_ARGS__, OP(Store, OUT, A))))

static int lists_capability(cl_uint capability)
{
    cl_uint listed[256];
    size_t size;
    CL(clGetDeviceInfo(device, CAPABILITIES, sizeof listed, listed, &size));
    for (size_t i = 0; i < size / sizeof *listed; i++)
        if (listed[i] == capability)
            return 1;
    return 0;
}

static int lists_name(cl_device_info query, const char *name)
{
    const char *listed[64];
    size_t size;
    CL(clGetDeviceInfo(device, query, sizeof listed, listed, &size));
    for (size_t i = 0; i < size / sizeof *listed; i++)
        if (!strcmp(listed[i], name))
            return 1;
    return 0;
}

static void queries(void)
{
    CHECK(lists_name(INSTRUCTION_SETS, "OpenCL.std"), "OpenCL.std is not listed");
    CHECK(lists_name(EXTENSIONS, "SPV_KHR_integer_dot_product"), "the dot product is not listed");
    EQUAL(lists_name(EXTENSIONS, "SPV_KHR_shader_clock"), has_extension("cl_khr_kernel_clock"));
    EQUAL(lists_capability(ShaderClockKHR), has_extension("cl_khr_kernel_clock"));
    const cl_uint everywhere[] = {AtomicFloat32MinMaxEXT, DotProductInputAll, DotProductInput4x8Bit,
                                  DotProductInput4x8BitPacked, BitInstructions, AtomicFloat32AddEXT};
    for (size_t i = 0; i < COUNT(everywhere); i++)
        CHECK(lists_capability(everywhere[i]), "capability %u is not listed", everywhere[i]);
}

static void integers(void)
{
    EQUAL(RESULT_OF(OP(SDot, UINT, A, BYTES, BYTES, 0)), 1 + 4 + 128 * 128 + 1);
    EQUAL(RESULT_OF(OP(UDot, UINT, A, BYTES, BYTES, 0)), 1 + 4 + 128 * 128 + 255 * 255);
    EQUAL(RESULT_OF(OP(SUDot, UINT, A, BYTES, FOUR, 0)), -4);
    EQUAL(RESULT_OF(OP(SUDot, UINT, A, PAIR, PAIR)), 16 - 0xffff);
    EQUAL(RESULT_OF(OP(SDotAccSat, UINT, A, BYTES, BYTES, MOST, 0)), INT32_MAX);
    EQUAL(RESULT_OF(OP(UDotAccSat, SHORT, B, BYTES, FOUR, SHORT_MINUS_ONE, 0), OP(UConvert, UINT, A, B)), 0xffff);
    EQUAL(RESULT_OF(OP(BitFieldInsert, UINT, A, BYTES, FOUR, SHORT_FOUR, FOUR)), 0x0102804f);
    EQUAL(RESULT_OF(OP(BitFieldSExtract, UINT, A, BYTES, FOUR, SHORT_FOUR)), -1);
    EQUAL(RESULT_OF(OP(BitFieldUExtract, UINT, A, BYTES, FOUR, FOUR)), 15);
    /* Clang leaves it to the consumer to test the sign bits for `any`. */
    EQUAL(RESULT_OF(OP(Any, BOOL, B, PAIR), OP(Select, UINT, A, B, FOUR, ZERO)), 4);
    EQUAL(RESULT_OF(OP(Any, BOOL, B, PIXEL), OP(Select, UINT, A, B, FOUR, ZERO)), 0);
}

static void long_composites(void)
{
    Words vector = WORDS(OP(ConstantComposite, UINT4, B, ZERO, ZERO), OP(ConstantCompositeContinuedINTEL, ZERO),
                         OP(ConstantCompositeContinuedINTEL, FOUR));
    EQUAL(run(module_of(WORDS(), vector, WORDS(OP(CompositeExtract, UINT, A, B, 3), OP(Store, OUT, A)))), 4);
}

static void float_atomics(void)
{
#define UPDATE(code, result) OP(code, FLOAT, result, B, DEVICE, ZERO, FLOAT_TWO)
#define BITS_AFTER(...) RESULT_OF(OP(Bitcast, FLOAT_POINTER, B, OUT), __VA_ARGS__, OP(Load, UINT, A, OUT))
    EQUAL(BITS_AFTER(UPDATE(AtomicFMaxEXT, C), UPDATE(AtomicFAddEXT, D)), 0x40800000);
    EQUAL(BITS_AFTER(OP(Store, OUT, MOST), UPDATE(AtomicFMinEXT, C)), 0x40000000);
}

static void constructors_run_once(void)
{
    Words report = WORDS(OP(Load, UINT, A, GLOBAL), OP(Store, OUT, A));
    Words initializer = WORDS(OP(EntryPoint, 6, START, 's'), OP(ExecutionMode, START, Initializer));
    EQUAL(run(module_of(initializer, WORDS(), report)), 8);
    Words named_by_clang = WORDS(OP(EntryPoint, 6, START, TEXT("_GLO"), TEXT("BAL_"), TEXT("_sub"), TEXT("_I_k"), 0));
    EQUAL(run(module_of(named_by_clang, WORDS(), report)), 8);

    Words name = WORDS(OP(Decorate, LIST, LinkageAttributes, TEXT("llvm"), TEXT(".glo"), TEXT("bal_"), TEXT("ctor"), 's', 0));
    Words list = WORDS(OP(TypePointer, CODE_POINTER, CodeSectionINTEL, NO_PARAMETERS), OP(TypeStruct, ROW, UINT, CODE_POINTER),
                       OP(TypeArray, ROWS, ROW, DEVICE), OP(TypePointer, ROWS_POINTER, 5, ROWS),
                       OP(ConstantFunctionPointerINTEL, CODE_POINTER, B, START), OP(ConstantComposite, ROW, C, FOUR, B),
                       OP(ConstantComposite, ROWS, D, C), OP(Variable, ROWS_POINTER, LIST, 5, D));
    EQUAL(run(module_of(name, list, report)), 8);
    expect_refusal(module_of(WORDS(), list, WORDS(OP(ConvertPtrToU, UINT, A, B), OP(Store, OUT, A))), "function pointers");
}

static void image_operands(void)
{
    cl_uint pixel = 0;
    run(module_of(WORDS(), WORDS(), WORDS(OP(ImageWrite, PICTURE, ZERO, PIXEL, Lod | ZeroExtend | Nontemporal, ZERO))));
    CL(clEnqueueReadImage(queue, picture, CL_TRUE, (size_t[3]){0}, (size_t[]){1, 1, 1}, 0, 0, &pixel, 0, NULL, NULL));
    EQUAL(pixel, 0x010280ff);
    expect_refusal(module_of(WORDS(), WORDS(), WORDS(OP(ImageWrite, PICTURE, ZERO, PIXEL, ConstOffset, FOUR))), "CONST_OFFSET");
}

int main(void)
{
    watchdog();
    open_device();
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 8};
    picture = NEW(clCreateImage(context, 0, &(cl_image_format){CL_R, CL_UNSIGNED_INT32}, &shape, NULL, &err));
    queries();
    integers();
    EQUAL(RESULT_OF(OP(FmaKHR, FLOAT, B, FLOAT_TWO, FLOAT_TWO, FLOAT_TWO), OP(Bitcast, UINT, A, B)), 0x40c00000);
    long_composites();
    float_atomics();
    constructors_run_once();
    image_operands();
    if (has_extension("cl_khr_kernel_clock")) {
        /* The later reading, divided by the earlier one. */
        EQUAL(RESULT_OF(OP(ReadClockKHR, LONG, B, DEVICE), OP(ReadClockKHR, LONG, C, DEVICE), OP(UDiv, LONG, D, C, B),
                        OP(UConvert, UINT, A, D)) > 0, 1);
    }
    return 0;
}
