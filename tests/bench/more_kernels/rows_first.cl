// The first dimension picks the row, so neighbouring work-items are far apart in memory.
// cpu: 512
// gpu: 4096
// global: N,N
// args: in:f32[N*N] in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *a, global const float *b, global float *c, int n) {
    int row = get_global_id(0), col = get_global_id(1);
    c[row * n + col] = 0;
    for (int k = 0; k < n; k++) c[row * n + col] += a[row * n + k] * b[k * n + col];
}
