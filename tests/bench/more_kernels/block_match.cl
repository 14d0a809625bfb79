// Sums of absolute differences between blocks of bytes.
// cpu: 256
// gpu: 2048
// global: N,N
// args: in:u8[N*N*4] in:u8[N*N*4] out:u16[N*N] int=N*2
kernel void run(global const uchar *frame, global const uchar *reference, global ushort *out, int pitch) {
    int x = get_global_id(0), y = get_global_id(1);
    uint sum = 0;
    for (int v = 0; v < 16; v++)
        for (int u = 0; u < 16; u++) sum += abs_diff(frame[((y & ~15) + v) * pitch + (x & ~15) + u], reference[(y + v) * pitch + x + u]);
    out[y * get_global_size(0) + x] = sum;
}
