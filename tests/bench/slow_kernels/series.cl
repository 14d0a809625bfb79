// A geometric series. Lanes that have finished must not go on into denormal numbers, which are slow.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:f32[N] out:f32[N]
// tolerance: 0.001
kernel void run(global const float *in, global float *sums) {
    float ratio = 0.3f + 0.68f * in[get_global_id(0)], sum = 0;
    for (float term = 1; term > 1e-6f; term *= ratio) sum += term;
    sums[get_global_id(0)] = sum;
}
