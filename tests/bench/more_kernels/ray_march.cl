// Distance fields with float3 and the geometric functions.
// cpu: 256
// gpu: 2048
// global: N,N
// args: out:f32[N*N] int=N
// tolerance: 0.01
float field(float3 p) {
    float3 box = fabs(p - (float3)(1, 0, 4)) - 0.6f;
    return fmin(fmin(length(p - (float3)(-1, 0, 4)) - 0.8f, length(fmax(box, 0)) - 0.1f), p.y + 1);
}
kernel void run(global float *out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float3 direction = normalize((float3)(2.0f * x / n - 1, 2.0f * y / n - 1, 1.5f));
    float travelled = 0;
    for (int i = 0; i < 64 && travelled < 20; i++) {
        float step = field(direction * travelled);
        if (step < 0.001f) break;
        travelled += step;
    }
    out[y * n + x] = smoothstep(0.0f, 20.0f, travelled);
}
