// The less common single-precision built-ins.
// cpu: 1048576
// gpu: 33554432
// global: N
// args: in:f32[N] in:f32[N] out:f32[N]
kernel void run(global const float *a, global const float *b, global float *out) {
    size_t i = get_global_id(0);
    out[i] = atan2(a[i], b[i] + 0.1f) + asin(a[i]) + tanh(b[i]) + erf(a[i]) + hypot(a[i], b[i]) + cbrt(a[i]) + fmod(10 * a[i], 0.7f);
}
