// A reduction whose active work-items thin out, by a remainder.
// cpu: 1048576
// gpu: 33554432
// global: N
// local: 256
// args: in:u32[N] out:u32[N/256]
kernel void run(global const uint *in, global uint *out) {
    local uint sums[256];
    uint me = get_local_id(0);
    sums[me] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 1; step < get_local_size(0); step *= 2) {
        if (me % (2 * step) == 0) sums[me] += sums[me + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) out[get_group_id(0)] = sums[0];
}
