// Pixels of four bytes, looked up in a table and saturated.
// cpu: 2097152
// gpu: 67108864
// global: N
// args: in:u8[N*4] in:u8[256] out:u8[N*4]
kernel void run(global const uchar4 *in, constant uchar *table, global uchar4 *out) {
    uchar4 pixel = in[get_global_id(0)];
    uchar4 mapped = (uchar4)(table[pixel.x], table[pixel.y], table[pixel.z], pixel.w);
    out[get_global_id(0)] = convert_uchar4_sat(convert_int4(mapped) * 5 / 4 - 16);
}
