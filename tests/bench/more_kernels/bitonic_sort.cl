// Sorts each group's keys in local memory; partners differ in one bit.
// cpu: 524288
// gpu: 33554432
// global: N
// local: 256
// args: in:u32[N] out:u32[N]
kernel void run(global const uint *in, global uint *out) {
    local uint keys[256];
    uint me = get_local_id(0);
    keys[me] = in[get_global_id(0)];
    for (uint length = 2; length <= 256; length *= 2)
        for (uint bit = length / 2; bit > 0; bit /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint mine = keys[me], other = keys[me ^ bit];
            bool wants_low = ((me & length) == 0) == ((me & bit) == 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[me] = wants_low ? min(mine, other) : max(mine, other);
        }
    out[get_global_id(0)] = keys[me];
}
