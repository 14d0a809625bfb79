// Stereo shorts mixed with saturation.
// cpu: 2097152
// gpu: 67108864
// global: N
// args: in:i16[N*2] in:i16[N*2] out:i16[N*2] int=181
kernel void run(global const short2 *a, global const short2 *b, global short2 *out, int gain) {
    size_t i = get_global_id(0);
    out[i] = add_sat(a[i], convert_short2_sat(convert_int2(b[i]) * gain >> 8));
}
