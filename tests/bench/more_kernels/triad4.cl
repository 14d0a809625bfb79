// Streaming arithmetic on float4.
// cpu: 262144
// gpu: 16777216
// global: N
// args: in:f32[N*4] in:f32[N*4] out:f32[N*4]
kernel void run(global const float4 *a, global const float4 *b, global float4 *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + 3.0f * b[i];
}
