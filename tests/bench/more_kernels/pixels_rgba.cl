// uchar4 pixels blended in floats, with saturating conversions.
// cpu: 4194304
// gpu: 67108864
// global: N
// args: in:u32[N] in:u32[N] out:u32[N]
kernel void run(global const uchar4 *top, global const uchar4 *bottom, global uchar4 *out) {
    size_t i = get_global_id(0);
    uint4 a = convert_uint4(top[i]), b = convert_uint4(bottom[i]);
    out[i] = convert_uchar4_sat((a * a.w + b * (255 - a.w) + 127) / 255);
}
