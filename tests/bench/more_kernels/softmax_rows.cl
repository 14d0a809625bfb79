// One group for each row: two reductions, and exp between them.
// cpu: 2048
// gpu: 65536
// global: N*64
// local: 64
// args: in:f32[N*1024] out:f32[N*1024]
kernel void run(global const float *in, global float *out) {
    local float part[64];
    int me = get_local_id(0);
    in += get_group_id(0) * 1024, out += get_group_id(0) * 1024;
    float most = -INFINITY, sum = 0;
    for (int i = me; i < 1024; i += 64) most = fmax(most, in[i]);
    part[me] = most;
    for (int reach = 32; reach > 0; reach >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) part[me] = fmax(part[me], part[me + reach]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    most = part[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = me; i < 1024; i += 64) sum += out[i] = exp(in[i] - most);
    part[me] = sum;
    for (int reach = 32; reach > 0; reach >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) part[me] += part[me + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = me; i < 1024; i += 64) out[i] /= part[0];
}
