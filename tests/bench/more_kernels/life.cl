// Byte cells on a torus.
// cpu: 2048
// gpu: 8192
// global: N,N
// args: in:u8[N*N] out:u8[N*N] int=N
kernel void run(global const uchar *in, global uchar *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), alive = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            if (dx || dy) alive += in[(y + dy + n) % n * n + (x + dx + n) % n] & 1;
    out[y * n + x] = alive == 3 || (alive == 2 && in[y * n + x] & 1);
}
