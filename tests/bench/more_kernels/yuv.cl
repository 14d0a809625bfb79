// Subsampled colour planes to packed bytes.
// cpu: 2048
// gpu: 8192
// global: N,N
// args: in:u8[N*N] in:u8[N*N/2] out:u8[N*N*3] int=N
kernel void run(global const uchar *luma, global const uchar *chroma, global uchar *rgb, int n) {
    int x = get_global_id(0), y = get_global_id(1), at = y * n + x;
    int l = 298 * (luma[at] - 16) + 128, u = chroma[y / 2 * n + x / 2 * 2] - 128, v = chroma[y / 2 * n + x / 2 * 2 + 1] - 128;
    rgb[3 * at] = convert_uchar_sat((l + 409 * v) >> 8);
    rgb[3 * at + 1] = convert_uchar_sat((l - 100 * u - 208 * v) >> 8);
    rgb[3 * at + 2] = convert_uchar_sat((l + 516 * u) >> 8);
}
