// Floating-point operations whose results are exact, in each precision that the GPU has.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL FP_CONTRACT OFF

#define MIX(type, bits)                                                                          \
    {                                                                                            \
        type a = (int)x % 1000 / (type)8, b = (type)(x % 97) - (type)48.5f;                      \
        type parts[] = {a + b,      a * b,       fma(a, b, a), floor(a),  rint(a),   fmin(a, b), \
                        fmod(a, b), ldexp(a, 3), -fabs(b),     round(a),  a < b ? a : b * b};    \
        for (int i = 0; i < 11; i++)                                                             \
            hash = hash * 31 + as_##bits(parts[i]) + convert_long_sat_rtn(parts[i]);             \
    }

kernel void k(global uint *data) {
    uint x = data[get_global_id(0)];
    ulong hash = as_uint(convert_float_rtp(x));
    MIX(half, ushort) MIX(float, uint)
#ifdef GPU_HAS_DOUBLE
    hash += as_ulong((double)(x * 0x9e3779b97f4a7c15) / 3);
    MIX(double, ulong)
    double widened = as_float(x << 31);
    hash += x % 7 == 3 ? as_ulong(widened * widened + widened) : as_ulong(fabs(widened));
#endif
    // A round trip through `half` rounds, whatever the compiler knows of the sign.
    float fine = (int)x % 100000 * 0.03125f;
    hash += as_uint((float)(half)fine) + 3 * as_uint((float)(half)fabs(fine));
    half2 pair = (half2)(x % 7, x % 13) * (half2)(0.5f, 3) + (half)1;
    float2 wide = convert_float2(pair.yx) * (float2)(x % 5, 2) - 1;
    data[get_global_id(0)] = hash ^ hash >> 32 ^ as_uint(pair) ^ as_uint(wide.x + wide.y);
}
