// Forces through a list of neighbours, with a cut-off.
// cpu: 16384
// gpu: 524288
// global: N
// local: 128
// args: in:f32[N*4] in:u32[N*64] out:f32[N*4] int=N
kernel void run(global const float4 *position, global const uint *neighbours, global float4 *force, int n) {
    int i = get_global_id(0);
    float4 here = position[i], total = 0;
    for (int j = 0; j < 64; j++) {
        float4 d = here - position[neighbours[j * n + i] & (n - 1)];
        float r2 = d.x * d.x + d.y * d.y + d.z * d.z + 0.1f;
        if (r2 < 0.8f) {
            float inverse = 1 / r2, sixth = inverse * inverse * inverse;
            total += d * (inverse * sixth * (1.5f * sixth - 2));
        }
    }
    force[i] = total;
}
