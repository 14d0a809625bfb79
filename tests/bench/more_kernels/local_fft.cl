// A complex transform of 256 points in local memory.
// cpu: 262144
// gpu: 16777216
// global: N
// local: 128
// args: in:f32[N*4] out:f32[N*4]
kernel void run(global const float2 *in, global float2 *out) {
    local float2 data[256];
    int me = get_local_id(0), base = get_group_id(0) * 256;
    data[me] = in[base + me], data[me + 128] = in[base + me + 128];
    for (int span = 128; span > 0; span >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int k = me & (span - 1), low = 2 * (me - k) + k;
        float c, s = sincos(-M_PI_F * k / span, &c);
        float2 a = data[low], b = data[low + span], d = a - b;
        data[low] = a + b;
        data[low + span] = (float2)(d.x * c - d.y * s, d.x * s + d.y * c);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[base + me] = data[me], out[base + me + 128] = data[me + 128];
}
