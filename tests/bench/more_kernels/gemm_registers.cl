// Each work-item keeps a block of results in a private array, and loads with vload4.
// cpu: 512
// gpu: 4096
// global: N/4,N/4
// args: in:f32[N*N] in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *a, global const float *b, global float *c, int n) {
    int column = get_global_id(0) * 4, row = get_global_id(1) * 4;
    float4 sum[4] = {0, 0, 0, 0};
    for (int k = 0; k < n; k++) {
        float4 right = vload4(0, b + k * n + column);
        for (int i = 0; i < 4; i++) sum[i] += a[(row + i) * n + k] * right;
    }
    for (int i = 0; i < 4; i++) vstore4(sum[i], 0, c + (row + i) * n + column);
}
