// cpu: 262144
// gpu: 8388608
// global: N
// args: in:u32[N*4] in:u32[N*4] out:u32[N*4]
kernel void run(global const short8 *a, global const short8 *b, global short8 *out) {
    size_t i = get_global_id(0);
    short8 x = a[i], y = b[i];
    for (int k = 0; k < 24; k++) {
        x = max(x + y, (short8)(-20000)) ^ (y >> 3);
        y = min(y - x, (short8)30000) + (short)k;
    }
    out[i] = add_sat(x, y);
}
