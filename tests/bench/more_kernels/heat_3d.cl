// A seven-point stencil of doubles on a 3D range, with periodic edges.
// cpu: 96
// gpu: 384
// global: N,N,N
// args: in:f64[N*N*N] out:f64[N*N*N] int=N
#define AT(x, y, z) in[((z) * n + (y)) * n + (x)]
kernel void run(global const double *in, global double *out, int n) {
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    double around = AT((x + 1) % n, y, z) + AT((x + n - 1) % n, y, z) + AT(x, (y + 1) % n, z) +
                    AT(x, (y + n - 1) % n, z) + AT(x, y, (z + 1) % n) + AT(x, y, (z + n - 1) % n);
    out[(z * n + y) * n + x] = 0.4 * AT(x, y, z) + 0.1 * around;
}
