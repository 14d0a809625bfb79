// A transpose without local memory.
// cpu: 2048
// gpu: 8192
// global: N,N
// local: 16,16
// args: in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *in, global float *out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    out[x * n + y] = in[y * n + x];
}
