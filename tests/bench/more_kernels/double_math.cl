// Double-precision math built-ins.
// cpu: 524288
// gpu: 33554432
// global: N
// args: in:f64[N] in:f64[N] out:f64[N]
kernel void run(global const double *a, global const double *b, global double *out) {
    size_t i = get_global_id(0);
    out[i] = atan2(a[i], b[i] + 0.1) + pow(a[i] + 1, b[i]) + erf(a[i]) * cos(6 * b[i]);
}
