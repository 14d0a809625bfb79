// A convolution whose width is an argument.
// cpu: 768
// gpu: 4096
// global: N,N
// args: in:f32[N*N] in:f32[25] out:f32[N*N] int=N int=2
kernel void run(global const float *in, constant float *weights, global float *out, int n, int radius) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            int u = x + dx, v = y + dy;
            if (u >= 0 && u < n && v >= 0 && v < n) sum += in[v * n + u] * weights[(dy + radius) * (2 * radius + 1) + dx + radius];
        }
    out[y * n + x] = sum;
}
