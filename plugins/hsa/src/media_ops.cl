// The functions of cl_amd_media_ops. This is read before each program, so every other name starts
// with two underscores, which no macro of the program's may.

// Clang declares these names itself, with external linkage.
#define amd_bitalign __amd_bitalign
#define amd_bytealign __amd_bytealign
#define amd_lerp __amd_lerp
#define amd_pack __amd_pack
#define amd_sad __amd_sad
#define amd_sad4 __amd_sad4
#define amd_sadhi __amd_sadhi
#define amd_unpack0 __amd_unpack0
#define amd_unpack1 __amd_unpack1
#define amd_unpack2 __amd_unpack2
#define amd_unpack3 __amd_unpack3

#define __AMD __attribute__((__internal_linkage__, __overloadable__, __always_inline__, __unused__))
#define __AMD_BYTE(__x, __n) (((__x) >> (8 * __n)) & 255u)
#define __AMD_DISTANCE(__n) abs_diff(__AMD_BYTE(__a, __n), __AMD_BYTE(__b, __n))

#define __AMD_UNPACK(__width, __n) \
    __AMD float##__width amd_unpack##__n(uint##__width __a) { \
        return convert_float##__width(__AMD_BYTE(__a, __n)); \
    }

#define __AMD_TERNARY(__width, __name, __result) \
    __AMD uint##__width __name(uint##__width __a, uint##__width __b, uint##__width __c) { \
        return __result; \
    }

// amd_bitalign shifts `__a` in two steps, since a shift by 32 would be one by 0. amd_lerp averages
// all four bytes at once, and rounds up those whose lowest bit in `__c` is set.
#define __AMD_FUNCTIONS(__width) \
    __AMD_UNPACK(__width, 0) __AMD_UNPACK(__width, 1) \
    __AMD_UNPACK(__width, 2) __AMD_UNPACK(__width, 3) \
    __AMD_TERNARY(__width, amd_bitalign, ((__a << 1) << (~__c & 31u)) | (__b >> (__c & 31u))) \
    __AMD_TERNARY(__width, amd_bytealign, amd_bitalign(__a, __b, __c << 3)) \
    __AMD_TERNARY(__width, amd_lerp, \
        (__a & __b) + (((__a ^ __b) >> 1) & 0x7f7f7f7fu) + ((__a ^ __b) & __c & 0x01010101u)) \
    __AMD_TERNARY(__width, amd_sad, \
        __c + __AMD_DISTANCE(0) + __AMD_DISTANCE(1) + __AMD_DISTANCE(2) + __AMD_DISTANCE(3)) \
    __AMD_TERNARY(__width, amd_sadhi, __c + (amd_sad(__a, __b, (uint##__width)0) << 16))

__AMD_FUNCTIONS()
__AMD_FUNCTIONS(2)
__AMD_FUNCTIONS(3)
__AMD_FUNCTIONS(4)
__AMD_FUNCTIONS(8)
__AMD_FUNCTIONS(16)

__AMD uint amd_pack(float4 __a) { return as_uint(convert_uchar4_sat_rte(__a)); }

__AMD uint amd_sad4(uint4 __a, uint4 __b, uint __c) {
    uint4 __sums = amd_sad(__a, __b, (uint4)0);
    return __c + __sums[0] + __sums[1] + __sums[2] + __sums[3];
}
