// A high-order 3D stencil of doubles that marches along z.
// cpu: 128
// gpu: 512
// global: N,N
// local: 32,4
// args: in:f64[N*N*N] out:f64[N*N*N] int=N
kernel void run(global const double *in, global double *out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < 2 || y < 2 || x >= n - 2 || y >= n - 2) return;
    for (int z = 2; z < n - 2; z++) {
        size_t at = ((size_t)z * n + y) * n + x;
        double sum = -7.5 * in[at];
        for (int r = 1; r <= 2; r++)
            sum += (r == 1 ? 4.0 / 3 : -1.0 / 12) * (in[at - r] + in[at + r] + in[at - r * n] + in[at + r * n] + in[at - r * n * n] + in[at + r * n * n]);
        out[at] = sum;
    }
}
