// cl_khr_integer_dot_product. A sum of four products of bytes always fits in 32 bits.
#include "common.h"

// Defined in `dot_words.cl`, so that they stay calls which a back end can replace.
__attribute__((const)) int __gantry_dot_signed(uint, uint);
__attribute__((const)) int __gantry_dot_unsigned(uint, uint);
__attribute__((const)) int __gantry_dot_mixed(uint with_signs, uint without_signs);

#define DOT_PRODUCTS(result, signs, left, right, product)                                                   \
    BUILTIN result dot_4x8packed_##signs##_##result(uint a, uint b) { return product; }                     \
    BUILTIN result dot_acc_sat_4x8packed_##signs##_##result(uint a, uint b, result total) {                 \
        return __builtin_elementwise_add_sat((result)product, total);                                       \
    }                                                                                                       \
    BUILTIN result dot(left a, right b) { return dot_4x8packed_##signs##_##result(as_uint(a), as_uint(b)); } \
    BUILTIN result dot_acc_sat(left a, right b, result total) {                                             \
        return dot_acc_sat_4x8packed_##signs##_##result(as_uint(a), as_uint(b), total);                     \
    }

DOT_PRODUCTS(uint, uu, uchar4, uchar4, __gantry_dot_unsigned(a, b))
DOT_PRODUCTS(int, ss, char4, char4, __gantry_dot_signed(a, b))
DOT_PRODUCTS(int, su, char4, uchar4, __gantry_dot_mixed(a, b))
DOT_PRODUCTS(int, us, uchar4, char4, __gantry_dot_mixed(b, a))
