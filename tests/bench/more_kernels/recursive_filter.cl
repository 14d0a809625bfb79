// Each work-item filters a row from left to right.
// cpu: 2048
// gpu: 8192
// global: N
// args: in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *in, global float *out, int n) {
    int row = get_global_id(0);
    float state = 0;
    for (int x = 0; x < n; x++) out[row * n + x] = state = 0.75f * state + 0.25f * in[row * n + x];
}
