// One option for each group, in float4, with two barriers a step.
// cpu: 16384
// gpu: 2097152
// global: N
// local: 128
// args: in:f32[N/128*4] out:f32[N/128*4]
kernel void run(global const float4 *in, global float4 *out) {
    local float4 values[129];
    int me = get_local_id(0);
    float4 price = 5 + 25 * in[get_group_id(0)], step = 0.01f + 0.02f * in[get_group_id(0)], up = 0.5f + step;
    values[me] = fmax(price * exp(step * (2.0f * me - 128)) - 15, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 127; j > 0; j--) {
        float4 next;
        if (me < j) next = up * values[me + 1] + (1 - up) * values[me];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < j) values[me] = next;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) out[get_group_id(0)] = values[0];
}
