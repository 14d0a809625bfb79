// Long chains of arithmetic on float16 values.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:f32[N] out:f32[N]
kernel void run(global const float *in, global float *out) {
    float16 x = in[get_global_id(0)] * (float16)(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16) / 17, y = 0.5f;
    for (int i = 0; i < 64; i++) {
        y = mad(y, x, 0.25f);
        x = mad(x, -0.25f, y * 0.01f);
    }
    float8 half_sum = y.lo + y.hi;
    out[get_global_id(0)] = dot(half_sum.lo + half_sum.hi, (float4)1);
}
