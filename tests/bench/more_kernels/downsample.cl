// Four bytes become one.
// cpu: 1024
// gpu: 8192
// global: N,N
// args: in:u8[N*N*4] out:u8[N*N] int=N
kernel void run(global const uchar *in, global uchar *out, uint n) {
    uint x = get_global_id(0), y = get_global_id(1), at = 2 * y * 2 * n + 2 * x;
    out[y * n + x] = (in[at] + in[at + 1] + in[at + 2 * n] + in[at + 2 * n + 1] + 2) / 4;
}
