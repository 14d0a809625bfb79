// A work-efficient scan, whose strides double and then halve.
// cpu: 524288
// gpu: 16777216
// global: N
// local: 256
// args: in:u32[N*2] out:u32[N*2]
kernel void run(global const uint *in, global uint *out) {
    local uint block[512];
    int me = get_local_id(0), id = get_global_id(0), offset = 1;
    block[2 * me] = in[2 * id];
    block[2 * me + 1] = in[2 * id + 1];
    for (int d = 256; d > 0; d >>= 1, offset *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < d) block[offset * (2 * me + 2) - 1] += block[offset * (2 * me + 1) - 1];
    }
    if (me == 0) block[511] = 0;
    for (int d = 1; d < 512; d *= 2) {
        offset >>= 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < d) {
            int a = offset * (2 * me + 1) - 1, b = offset * (2 * me + 2) - 1;
            uint t = block[a];
            block[a] = block[b];
            block[b] += t;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[2 * id] = block[2 * me];
    out[2 * id + 1] = block[2 * me + 1];
}
