// A product that adds to global memory in every iteration, through pointers that may alias.
// cpu: 384
// gpu: 2048
// global: N,N
// local: 32,8
// args: in:f32[N*N] in:f32[N*N] out:f32[N*N] int=N
kernel void run(global float *a, global float *b, global float *c, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i < n && j < n) {
        c[i * n + j] *= 0.5f;
        for (int k = 0; k < n; k++) c[i * n + j] += 1.5f * a[i * n + k] * b[k * n + j];
    }
}
