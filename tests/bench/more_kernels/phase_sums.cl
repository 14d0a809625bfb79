// Sines and cosines over a table of constant structs.
// cpu: 8192
// gpu: 524288
// global: N
// args: in:f32[N*3] in:f32[512*4] out:f32[N*2]
struct Sample { float x, y, z, weight; };
kernel void run(global const float *points, constant struct Sample *samples, global float2 *out) {
    float3 p = vload3(get_global_id(0), points);
    float2 sum = 0;
    for (int i = 0; i < 512; i++) {
        float phase = 6.2831853f * (samples[i].x * p.x + samples[i].y * p.y + samples[i].z * p.z);
        sum += samples[i].weight * (float2)(cos(phase), sin(phase));
    }
    out[get_global_id(0)] = sum;
}
