// Doubles in a 3D range with small groups, and wrapped neighbours.
// cpu: 128
// gpu: 384
// global: N,N,N
// local: 4,4,4
// args: in:f64[N*N*N] out:f64[N*N*N] int=N
kernel void run(global const double *in, global double *out, int n) {
    uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
#define AT(x, y, z) in[((z) % n * n + (y) % n) * n + (x) % n]
    double around = AT(x + 1, y, z) + AT(x + n - 1, y, z) + AT(x, y + 1, z) + AT(x, y + n - 1, z) + AT(x, y, z + 1) + AT(x, y, z + n - 1);
    out[(z * n + y) * n + x] = 0.4 * AT(x, y, z) + 0.1 * around;
}
