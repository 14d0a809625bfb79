// Ray casting with float3 geometry, divergent branches and pow.
// cpu: 512
// gpu: 4096
// global: N,N
// args: in:f32[128] out:f32[N*N] int=N
// tolerance: 0.01
kernel void run(constant float4 *spheres, global float *image, int n) {
    int x = get_global_id(0), y = get_global_id(1), hit = -1;
    float3 eye = (float3)(0.5f, 0.5f, -2), ray = normalize((float3)((float)x / n, (float)y / n, 0) - eye);
    float nearest = 1e9f, shade = 0.1f;
    for (int i = 0; i < 32; i++) {
        float3 to = spheres[i].xyz - eye;
        float along = dot(to, ray), inside = 0.02f * spheres[i].w - dot(to, to) + along * along;
        if (inside < 0) continue;
        float distance = along - sqrt(inside);
        if (distance < nearest) nearest = distance, hit = i;
    }
    if (hit >= 0) {
        float facing = fmax(-dot(normalize(eye + nearest * ray - spheres[hit].xyz), ray), 0.0f);
        shade += 0.6f * facing + 0.3f * pow(facing, 20.0f);
    }
    image[y * n + x] = shade;
}
