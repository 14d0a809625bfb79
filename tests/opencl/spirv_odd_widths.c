/* SPIR-V's integers of any width up to 128 bits, which optimisers make, give what the host computes. */
#include "support.h"

typedef unsigned __int128 wide;
typedef __int128 signed_wide;

enum {
    ExtInstImport = 11, ExtInst = 12, MemoryModel = 14, EntryPoint = 15, Capability = 17, TypeVoid = 19,
    TypeBool = 20, TypeInt = 21, TypeFloat = 22, TypeVector = 23, TypePointer = 32, TypeFunction = 33,
    Constant = 43, Function = 54, FunctionParameter = 55, FunctionEnd = 56, Variable = 59, Load = 61,
    Store = 62, InBoundsPtrAccessChain = 70, Decorate = 71, CompositeExtract = 81, ConvertFToS = 110,
    ConvertSToF = 111, UConvert = 113, SConvert = 114, SatConvertSToU = 118, IAdd = 128,
    ISub = 130, IMul = 132, UDiv = 134, SRem = 138, Select = 169, ULessThan = 176,
    SLessThan = 177, ShiftRightLogical = 194, ShiftRightArithmetic = 195, ShiftLeftLogical = 196,
    BitwiseOr = 197, BitwiseXor = 198, BitReverse = 204, BitCount = 205, Label = 248, Return = 253,
};
enum { s_abs = 141, s_add_sat = 143, clz = 151, ctz = 152, s_max = 156, u_min = 159, u_sub_sat = 163 };
enum { K = 1, STD, IDS, VOID, BOOL, FLOAT, LONG, TRIPLE, ODD, INPUT, POINTER, SIGNATURE, IN, OUT, ENTRY,
       ONE, TOP, SHIFT, TWO, STRIDE, FIRST_FREE, BOUND = 999 };
enum { ITEMS = 64, RESULTS = 22 };

static cl_uint words[4096], next_id;
static size_t length;

#define PUT(...) put((cl_uint[]){__VA_ARGS__}, COUNT(((cl_uint[]){__VA_ARGS__})))
/* Appends an instruction, and gives the id of its result. */
#define EMIT(code, type, ...) emit((cl_uint[]){OP(code, type, 0, __VA_ARGS__)})

static void put(const cl_uint *more, size_t count)
{
    memcpy(words + length, more, count * sizeof *more);
    length += count;
}

static cl_uint emit(cl_uint *instruction)
{
    instruction[2] = next_id++;
    put(instruction, instruction[0] >> 16);
    return instruction[2];
}

static void put_constant(cl_uint id, wide value, unsigned bits)
{
    cl_uint count = (bits + 31) / 32;
    PUT(Constant | (3 + count) << 16, ODD, id);
    put((cl_uint[]){value, value >> 32, value >> 64, value >> 96}, count);
}

/* Each work-item loads `a` and `b` from an array of such integers, and stores its results in another. */
static cl_kernel kernel_for(unsigned bits)
{
    length = 0, next_id = FIRST_FREE;
    PUT(0x07230203, 0x00010000, 0, BOUND, 0, OP(Capability, 4), OP(Capability, 6),
        OP(ExtInstImport, STD, 0x6e65704f, 0x732e4c43, 0x6474), OP(MemoryModel, 2, 2), OP(EntryPoint, 6, K, 'k'),
        OP(Decorate, IDS, 11, 28), OP(TypeVoid, VOID), OP(TypeBool, BOOL), OP(TypeFloat, FLOAT, 32),
        OP(TypeInt, LONG, 64, 0), OP(TypeVector, TRIPLE, LONG, 3), OP(TypeInt, ODD, bits, 0),
        OP(TypePointer, INPUT, 1, TRIPLE), OP(TypePointer, POINTER, 5, ODD), OP(Variable, INPUT, IDS, 1),
        OP(TypeFunction, SIGNATURE, VOID, POINTER, POINTER), OP(Constant, LONG, TWO, 2, 0),
        OP(Constant, LONG, STRIDE, RESULTS, 0));
    put_constant(ONE, 1, bits);
    put_constant(TOP, (wide)1 << (bits - 1), bits);
    put_constant(SHIFT, bits / 2, bits);
    PUT(OP(Function, VOID, K, 0, SIGNATURE), OP(FunctionParameter, POINTER, IN), OP(FunctionParameter, POINTER, OUT),
        OP(Label, ENTRY));
    cl_uint id = EMIT(CompositeExtract, LONG, EMIT(Load, TRIPLE, IDS), 0);
    cl_uint one = EMIT(UConvert, LONG, ONE), in = EMIT(InBoundsPtrAccessChain, POINTER, IN, EMIT(IMul, LONG, id, TWO));
    cl_uint a = EMIT(Load, ODD, in), b = EMIT(Load, ODD, EMIT(InBoundsPtrAccessChain, POINTER, in, one));
    cl_uint divisor = EMIT(BitwiseOr, ODD, EMIT(ShiftRightLogical, ODD, b, ONE), ONE);
    cl_uint real = EMIT(ConvertSToF, FLOAT, a);
    cl_uint results[RESULTS] = {
        EMIT(IAdd, ODD, a, b), EMIT(ISub, ODD, a, b), EMIT(IMul, ODD, a, b), EMIT(UDiv, ODD, a, divisor),
        EMIT(SRem, ODD, a, divisor), EMIT(BitwiseXor, ODD, a, TOP), EMIT(ShiftLeftLogical, ODD, a, SHIFT),
        EMIT(ShiftRightArithmetic, ODD, a, SHIFT), EMIT(Select, ODD, EMIT(ULessThan, BOOL, a, b), a, ONE),
        EMIT(Select, ODD, EMIT(SLessThan, BOOL, a, b), a, ONE), EMIT(SConvert, ODD, EMIT(SConvert, LONG, a)),
        EMIT(BitCount, ODD, a), EMIT(ExtInst, ODD, STD, clz, a), EMIT(ExtInst, ODD, STD, ctz, a),
        EMIT(ExtInst, ODD, STD, s_abs, a), EMIT(ExtInst, ODD, STD, s_max, a, b), EMIT(ExtInst, ODD, STD, u_min, a, b),
        EMIT(ExtInst, ODD, STD, s_add_sat, a, b), EMIT(ExtInst, ODD, STD, u_sub_sat, a, b),
        EMIT(SatConvertSToU, ODD, a), EMIT(ConvertFToS, ODD, real), EMIT(BitReverse, ODD, a),
    };
    cl_uint out = EMIT(InBoundsPtrAccessChain, POINTER, OUT, EMIT(IMul, LONG, id, STRIDE));
    for (int i = 0; i < RESULTS; i++, out = EMIT(InBoundsPtrAccessChain, POINTER, out, one))
        PUT(OP(Store, out, results[i]));
    PUT(BARE_OP(Return), BARE_OP(FunctionEnd));
    cl_program program = NEW(clCreateProgramWithIL(context, words, length * sizeof *words, &err));
    cl_int status = clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    const char *log = INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
    CHECK(status == CL_SUCCESS, "%u bits: %s", bits, log);
    return NEW(clCreateKernel(program, "k", &err));
}

static signed_wide clamp(signed_wide value, signed_wide least, signed_wide most)
{
    return value < least ? least : value > most ? most : value;
}

static void check_item(unsigned bits, wide a, wide b, const unsigned char *got, size_t size)
{
    wide mask = ~(wide)0 >> (128 - bits), top = (wide)1 << (bits - 1), divisor = b >> 1 | 1;
    signed_wide s = (a ^ top) - top, t = (b ^ top) - top;
    wide ones = 0, leading = bits, trailing = bits, reversed = 0;
    for (unsigned bit = 0; bit < bits; bit++)
        if (a >> bit & 1) {
            ones++, leading = bits - 1 - bit, trailing = trailing < bit ? trailing : bit;
            reversed |= top >> bit;
        }
    wide want[RESULTS] = {
        a + b, a - b, a * b, a / divisor, s % (signed_wide)divisor, a ^ top, a << bits / 2, s >> bits / 2,
        a < b ? a : 1, s < t ? a : 1, (int64_t)s, ones, leading, trailing, s < 0 ? -s : s, s > t ? s : t,
        a < b ? a : b, clamp(s + t, -top, top - 1), a < b ? 0 : a - b, s < 0 ? 0 : s,
        clamp((float)s, -top, top - 1), reversed,
    };
    for (int i = 0; i < RESULTS; i++) {
        wide result = 0;
        memcpy(&result, got + i * size, size);
        CHECK(!((result ^ want[i]) & mask), "result %d of %u bits is wrong for a = %lx:%016lx, b = %lx:%016lx", i, bits,
              (uint64_t)(a >> 64), (uint64_t)a, (uint64_t)(b >> 64), (uint64_t)b);
    }
}

static void check(unsigned bits)
{
    static unsigned char in[2 * ITEMS * sizeof(wide)], got[ITEMS * RESULTS * sizeof(wide)];
    wide operands[2 * ITEMS];
    size_t size = 1;
    while (8 * size < bits)
        size *= 2;
    random_bytes(operands, sizeof operands);
    for (int i = 0; i < 2 * ITEMS; i++) {
        wide edges[] = {0, -1, (wide)1 << (bits - 1), ((wide)1 << (bits - 1)) - 1};
        operands[i] = (random_below(3) ? operands[i] : edges[random_below(4)]) & ~(wide)0 >> (128 - bits);
        memcpy(in + i * size, &operands[i], size);
    }
    cl_kernel kernel = kernel_for(bits);
    cl_mem input = new_buffer(sizeof in, in), output = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, input);
    SET_ARG(kernel, 1, output);
    launch(kernel, ITEMS, 0);
    read_buffer(output, sizeof got, got);
    for (int i = 0; i < ITEMS; i++)
        check_item(bits, operands[2 * i], operands[2 * i + 1], got + i * RESULTS * size, size);
}

int main(void)
{
    watchdog();
    open_device();
    const unsigned widths[] = {3, 24, 33, 65, 96};
    for (size_t i = 0; i < COUNT(widths); i++)
        check(widths[i]);
    return 0;
}
