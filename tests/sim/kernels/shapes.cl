// Values of odd shapes: vectors cut anew, packed structs, overlapping moves, tables of every width.
typedef struct __attribute__((packed)) {
    uchar tag;
    uint word;
    ushort pair[2];
} Packed;

typedef union {
    ulong whole;
    uchar bytes[8];
    struct {
        uchar three[3], five[5];
    } split;
} Cut;

constant Packed table[3] = {{1, 0x01020304, {5, 6}}, {7, 0xfffefdfc, {8, 9}}, {10, 11, {0xffff, 12}}};
constant float specials[4] = {-0.0f, 0x1p-149f, INFINITY, 1.5f};

kernel void k(global uint *data) {
    uint x = data[get_global_id(0)], other;
    ulong hash = 0;
#define MIX(value) hash = hash * 31 + (value)

    Cut from = {x * 0x9e3779b97f4a7c15}, to = {~0UL};
    __builtin_memcpy(to.split.three, from.bytes + 4, 3);
    MIX(to.whole);
    Packed row = table[x % 3];
    MIX(row.tag + row.word + row.pair[x & 1]);
    float special = specials[x % 4];
    MIX(as_uint(special) + isnormal(special) + 2 * isfinite(special) + 4 * signbit(special));

    uint words[12] = {0};
    for (uint i = 0; i < 12; i += 1 + x % 3)
        words[i] = x + i;
    __builtin_memmove(words + x % 4, words + x / 4 % 4, 8 * sizeof *words);
    __builtin_memset((uchar *)words + x % 7, x, 5);
    for (uint i = 0; i < 12; i++)
        MIX(words[i]);

    ushort8 lanes = as_ushort8((ulong2)(hash, ~hash));
    lanes[x % 8] = lanes[x / 8 % 8] + 1;
    MIX(as_uint4(lanes).y + as_uchar16(lanes).sd + all(as_short8(lanes).s012) + 2 * any(as_char16(lanes)));
    MIX(__builtin_bswap32(x) + __builtin_bitreverse16(x));
    MIX(__builtin_umul_overflow(x, x >> 15, &other) + other);
    MIX(__builtin_sadd_overflow(x, x, (int *)&other) + other);
    switch (x % 9) {
    case 0: case 4: MIX(1);
    case 7: MIX(2); break;
    case 2: MIX(3); break;
    }
    data[get_global_id(0)] = hash ^ hash >> 32;
}
