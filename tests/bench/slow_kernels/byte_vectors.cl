// cpu: 262144
// gpu: 8388608
// global: N
// args: in:u32[N*4] in:u32[N*4] out:u32[N*4]
kernel void run(global const uchar16 *a, global const uchar16 *b, global uchar16 *out) {
    size_t i = get_global_id(0);
    uchar16 x = a[i], y = b[i];
    for (int k = 0; k < 12; k++) {
        x = rhadd(x, y) + abs_diff(x, y);
        y = sub_sat(max(x, y), (uchar16)k) ^ x;
    }
    out[i] = add_sat(x, y);
}
