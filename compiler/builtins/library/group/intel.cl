// `cl_intel_subgroups` and its kin for other types and for local memory.
#include "group/lanes.h"
#include "image/raw.h"

// `low` and `high` stand side by side, as one row of twice the lanes.
#define SHUFFLES(type, unused)                                                                        \
    HELPER type read_pair(type low, type high, uint source) {                                         \
        uint count = __gantry_lane_count();                                                           \
        type from_low = sub_group_shuffle(low, source & (count - 1));                                 \
        type from_high = sub_group_shuffle(high, source & (count - 1));                               \
        return source < count ? from_low : from_high;                                                 \
    }                                                                                                 \
    BUILTIN type intel_sub_group_shuffle(type x, uint source) { return sub_group_shuffle(x, source); } \
    BUILTIN type intel_sub_group_shuffle_xor(type x, uint mask) { return sub_group_shuffle_xor(x, mask); } \
    BUILTIN type intel_sub_group_shuffle_down(type current, type next, uint gap) {                    \
        return read_pair(current, next, lane() + gap);                                                \
    }                                                                                                 \
    BUILTIN type intel_sub_group_shuffle_up(type previous, type current, uint gap) {                  \
        return read_pair(previous, current, __gantry_lane_count() + lane() - gap);                    \
    }
FOR_NUMBERS(SHUFFLES, )

#define SYNONYM(type, function) \
    BUILTIN type intel_sub_group_##function(type x) { return sub_group_##function(x); }
#define SYNONYMS_FOR(type, operation)        \
    SYNONYM(type, reduce_##operation)         \
    SYNONYM(type, scan_inclusive_##operation) \
    SYNONYM(type, scan_exclusive_##operation)
#define SYNONYMS(type)                                                                                      \
    BUILTIN type intel_sub_group_broadcast(type x, uint source) { return sub_group_broadcast(x, source); } \
    SYNONYMS_FOR(type, add) SYNONYMS_FOR(type, min) SYNONYMS_FOR(type, max)
SYNONYMS(char)
SYNONYMS(uchar)
SYNONYMS(short)
SYNONYMS(ushort)

DESCRIPTOR(read_only image2d_t)
DESCRIPTOR(write_only image2d_t)
DESCRIPTOR(read_write image2d_t)

#define ELEMENTS(type)                                                                                  \
    HELPER type read_##type(Image image, int2 at, int row) {                                            \
        return __gantry_read_##type(image, at.x + (long)(lane() * sizeof(type)), (long)at.y + row);     \
    }                                                                                                   \
    HELPER void write_##type(Image image, int2 at, int row, type value) {                               \
        __gantry_write_##type(image, at.x + (long)(lane() * sizeof(type)), (long)at.y + row, value);    \
    }
FOR_RAW_TYPES(ELEMENTS)

// A block is a scalar if `n` is empty. `PART` names part `i` of either kind.
#define PART(type, block, i) ((private type *)&block)[i]
#define FOR_PARTS(i, block) _Pragma("unroll") for (int i = 0; i < vec_step(block); i++)

#define MEMORY_BLOCKS(n, type, suffix, space)                                                   \
    BUILTIN type##n intel_sub_group_block_read##suffix##n(const space type *p) {                \
        type##n block;                                                                          \
        FOR_PARTS(i, block) PART(type, block, i) = (p + lane())[i * (size_t)__gantry_lane_count()]; \
        return block;                                                                           \
    }                                                                                           \
    BUILTIN void intel_sub_group_block_write##suffix##n(space type *p, type##n block) {         \
        FOR_PARTS(i, block) (p + lane())[i * (size_t)__gantry_lane_count()] = PART(type, block, i); \
    }

#define IMAGE_READ(n, type, suffix, access)                                                     \
    BUILTIN type##n intel_sub_group_block_read##suffix##n(access image2d_t image, int2 at) {    \
        type##n block;                                                                          \
        FOR_PARTS(i, block) PART(type, block, i) = read_##type(describe(image), at, i);         \
        return block;                                                                           \
    }
#define IMAGE_WRITE(n, type, suffix, access)                                                    \
    BUILTIN void intel_sub_group_block_write##suffix##n(access image2d_t image, int2 at, type##n block) { \
        FOR_PARTS(i, block) write_##type(describe(image), at, i, PART(type, block, i));         \
    }

#define BLOCKS_OF(n, type, suffix)          \
    MEMORY_BLOCKS(n, type, suffix, global)  \
    MEMORY_BLOCKS(n, type, suffix, local)   \
    IMAGE_READ(n, type, suffix, read_only)  \
    IMAGE_READ(n, type, suffix, read_write) \
    IMAGE_WRITE(n, type, suffix, write_only) \
    IMAGE_WRITE(n, type, suffix, read_write)
#define BLOCKS(type, suffix)                                                          \
    BLOCKS_OF(, type, suffix) BLOCKS_OF(2, type, suffix) BLOCKS_OF(4, type, suffix) \
    BLOCKS_OF(8, type, suffix) BLOCKS_OF(16, type, suffix)
BLOCKS(uint, )
BLOCKS(uchar, _uc)
BLOCKS(ushort, _us)
BLOCKS(uint, _ui)
BLOCKS(ulong, _ul)
