// A 4x4 transform of points, by dot products.
// cpu: 524288
// gpu: 16777216
// global: N
// args: in:f32[N*4] in:f32[16] out:f32[N*4]
kernel void run(global const float4 *points, constant float4 *m, global float4 *out) {
    float4 p = points[get_global_id(0)];
    p = (float4)(dot(m[0], p), dot(m[1], p), dot(m[2], p), dot(m[3], p) + 1);
    out[get_global_id(0)] = (float4)(normalize(cross(p.xyz, m[0].xyz + 1)), 1 / p.w);
}
