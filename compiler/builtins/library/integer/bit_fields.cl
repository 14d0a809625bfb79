// cl_khr_extended_bit_ops. A field may be empty or as wide as its type, and OpenCL C takes a shift
// by the whole width as one by 0.
#include "common.h"

// `word` is the unsigned type in which the shifts are done.
#define BIT_FIELDS(type, bits, signed_type, unsigned_type, word, signed_word)                         \
    BUILTIN type bitfield_insert(type base, type insert, uint offset, uint count) {                   \
        word field = low_bits((word)-1, count) << offset;                                             \
        return (base & ~field) | ((word)insert << offset & field);                                    \
    }                                                                                                 \
    BUILTIN unsigned_type bitfield_extract_unsigned(type base, uint offset, uint count) {             \
        return low_bits((word)base >> offset, count);                                                 \
    }                                                                                                 \
    BUILTIN signed_type bitfield_extract_signed(type base, uint offset, uint count) {                 \
        return count == 0 ? 0 : (signed_word)((word)base << -(offset + count)) >> -count;             \
    }                                                                                                 \
    BUILTIN type bit_reverse(type base) { return __builtin_bitreverse##bits(base); }

#define BOTH_SIGNS(bits, type, word)                    \
    BIT_FIELDS(type, bits, type, u##type, u##word, word) \
    BIT_FIELDS(u##type, bits, type, u##type, u##word, word)

HELPER uint low_bits(uint value, uint count) { return count == 0 ? 0 : value & UINT_MAX >> -count; }
HELPER ulong low_bits(ulong value, uint count) { return count == 0 ? 0 : value & ULONG_MAX >> -count; }

BOTH_SIGNS(8, char, int)
BOTH_SIGNS(16, short, int)
BOTH_SIGNS(32, int, int)
BOTH_SIGNS(64, long, long)
