// A Hillis-Steele scan places the items that pass a test.
// cpu: 1048576
// gpu: 33554432
// global: N
// local: 64
// args: in:u32[N] out:u32[N]
kernel void run(global const uint *in, global uint *out) {
    local ushort counts[2][64];
    uint me = get_local_id(0), value = in[get_global_id(0)], side = 0;
    counts[0][me] = value & 1;
    for (uint step = 1; step < 64; step *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        counts[side ^ 1][me] = counts[side][me] + (me >= step ? counts[side][me - step] : 0);
    }
    if (value & 1) out[get_group_id(0) * 64 + counts[side][me] - 1] = value;
}
