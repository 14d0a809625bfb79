// A loop that steps by the size of the grid.
// cpu: 4194304
// gpu: 134217728
// global: 65536
// local: 128
// args: in:f32[N] out:f32[N] int=N
kernel void run(global const float *in, global float *out, int n) {
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) out[i] = fmax(in[i] - 0.5f, 0.0f) * 2;
}
