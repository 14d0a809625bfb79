// A filter whose weights are exponentials.
// cpu: 512
// gpu: 4096
// global: N,N
// local: 16,16
// args: in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *in, global float *out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float centre = in[y * n + x], sum = 0, total = 0;
    for (int v = -3; v <= 3; v++)
        for (int u = -3; u <= 3; u++) {
            float value = in[clamp(y + v, 0, n - 1) * n + clamp(x + u, 0, n - 1)];
            float weight = exp(-(u * u + v * v) / 8.0f - (value - centre) * (value - centre) * 10);
            sum += weight * value, total += weight;
        }
    out[y * n + x] = sum / total;
}
