// A byte stencil that skips the border, in groups of 8 by 8.
// cpu: 2048
// gpu: 8192
// global: N,N
// local: 8,8
// args: in:u8[N*N] out:u8[N*N] int=N
kernel void run(global const uchar *in, global uchar *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), at = y * n + x;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
    int across = in[at - n + 1] + 2 * in[at + 1] + in[at + n + 1] - in[at - n - 1] - 2 * in[at - 1] - in[at + n - 1];
    int down = in[at + n - 1] + 2 * in[at + n] + in[at + n + 1] - in[at - n - 1] - 2 * in[at - n] - in[at - n + 1];
    out[at] = min(abs(across) + abs(down), 255u);
}
