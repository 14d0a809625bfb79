// Bytes, three to a pixel, with an early return and unsigned indices.
// cpu: 2048
// gpu: 8192
// global: N,N
// args: in:u8[N*N*3] out:u8[N*N] int=N
kernel void run(global const uchar *rgb, global uchar *grey, uint n) {
    uint x = get_global_id(0), y = get_global_id(1);
    if (x >= n || y >= n) return;
    uint at = y * n + x;
    grey[at] = (77 * rgb[3 * at] + 150 * rgb[3 * at + 1] + 29 * rgb[3 * at + 2]) >> 8;
}
