// 64-bit multiplications and shifts.
// cpu: 524288
// gpu: 33554432
// global: N
// args: in:u64[N] out:u64[N]
kernel void run(global const ulong *in, global ulong *out) {
    ulong x = in[get_global_id(0)];
    for (int i = 0; i < 16; i++) {
        x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
        x = (x ^ x >> 27) * 0x94d049bb133111eb + i;
    }
    out[get_global_id(0)] = x;
}
