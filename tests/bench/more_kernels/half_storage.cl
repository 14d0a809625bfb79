// Half-precision storage around float arithmetic.
// cpu: 2097152
// gpu: 67108864
// global: N
// args: in:f32[N] out:u16[N]
kernel void run(global const float *in, global half *out) {
    size_t i = get_global_id(0);
    vstore_half(in[i] * 4, i, out);
    vstore_half_rtz(vload_half(i, out) * 0.75f, i, out);
}
