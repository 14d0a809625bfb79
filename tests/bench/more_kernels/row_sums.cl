// Each work-item walks along a row, adding to global memory.
// cpu: 2048
// gpu: 8192
// global: N
// local: 256
// args: in:f32[N*N] in:f32[N] out:f32[N] int=N
kernel void run(global float *a, global float *x, global float *y, int n) {
    int i = get_global_id(0);
    if (i < n)
        for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
}
