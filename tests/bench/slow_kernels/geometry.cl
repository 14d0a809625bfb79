// cpu: 1048576
// gpu: 33554432
// global: N
// args: in:f32[N*4] in:f32[64] out:f32[N]
// tolerance: 0.001
kernel void run(global const float4 *points, global const float4 *lights, global float *out) {
    size_t i = get_global_id(0);
    float3 at = points[i].xyz, normal = normalize(at + 0.1f);
    float sum = 0;
    for (int k = 0; k < 16; k++) {
        float3 light = 2 + lights[k].xyz;
        sum += dot(normalize(light - at), normal) / distance(light, at) + length(cross(light, normal));
    }
    out[i] = sum;
}
