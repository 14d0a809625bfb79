// Integer built-ins and division at every width, and a private array indexed at run time.
#define MIX(type)                                                                               \
    {                                                                                           \
        type a = x * 0x9e3779b97f4a7c15, b = (x >> 7) * 0xc2b2ae3d27d4eb4f | 2, c = x >> 3;     \
        type parts[] = {add_sat(a, b), sub_sat(a, b), mul_hi(a, b), mad_sat(a, b, c), clz(a),   \
                        popcount(b),   rotate(a, c),  hadd(a, b),   abs_diff(a, b),   min(a, b), \
                        a / (type)(b & ~1),  a % (type)(b & ~1),    max(a, c),  convert_uchar_sat(a)}; \
        for (int i = 0; i < 14; i++)                                                            \
            hash = hash * 31 + parts[(i + x) % 14];                                             \
    }

kernel void k(global uint *data) {
    uint x = data[get_global_id(0)];
    ulong hash = mad24(x & 0xffff, x >> 20, x) + mul24((int)x >> 9, -3);
    MIX(char) MIX(uchar) MIX(short) MIX(ushort) MIX(int) MIX(uint) MIX(long) MIX(ulong)
    uchar4 bytes = as_uchar4(x).wzxy + (uchar4)(1, 2, 3, 4);
    short2 shorts = max(as_short2(x) * (short)3, as_short2(bytes)) >> (short)2;
    data[get_global_id(0)] = hash ^ hash >> 32 ^ as_uint(shorts);
}
