// Each work-item walks down a column, adding to global memory.
// cpu: 2048
// gpu: 16384
// global: N
// local: 256
// args: in:f32[N*N] in:f32[N] out:f32[N] int=N
kernel void run(global float *a, global float *x, global float *y, int n) {
    int j = get_global_id(0);
    if (j < n)
        for (int i = 0; i < n; i++) y[j] += a[i * n + j] * x[i];
}
