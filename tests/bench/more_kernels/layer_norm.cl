// A group normalises each row, with two reductions.
// cpu: 131072
// gpu: 8388608
// global: N
// local: 64
// args: in:f32[N*16] out:f32[N*16] int=1024
float total(local float *scratch, float mine) {
    int me = get_local_id(0);
    scratch[me] = mine;
    for (int half_size = get_local_size(0) / 2; half_size > 0; half_size >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < half_size) scratch[me] += scratch[me + half_size];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = scratch[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return mine;
}
kernel void run(global const float *in, global float *out, int n) {
    local float scratch[64];
    in += get_group_id(0) * n, out += get_group_id(0) * n;
    float sum = 0, squares = 0;
    for (int i = get_local_id(0); i < n; i += get_local_size(0)) sum += in[i];
    float mean = total(scratch, sum) / n;
    for (int i = get_local_id(0); i < n; i += get_local_size(0)) squares += (in[i] - mean) * (in[i] - mean);
    float scale = rsqrt(total(scratch, squares) / n + 1e-5f);
    for (int i = get_local_id(0); i < n; i += get_local_size(0)) out[i] = (in[i] - mean) * scale;
}
