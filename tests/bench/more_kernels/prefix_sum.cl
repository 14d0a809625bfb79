// A work-efficient scan: strides that double between barriers.
// cpu: 2097152
// gpu: 67108864
// global: N/2
// local: 128
// args: in:u32[N] out:u32[N]
kernel void run(global const uint *in, global uint *out) {
    local uint tree[256];
    int me = get_local_id(0), at = get_global_id(0), step = 1;
    tree[2 * me] = in[2 * at];
    tree[2 * me + 1] = in[2 * at + 1];
    for (int active = 128; active > 0; active >>= 1, step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) tree[step * (2 * me + 2) - 1] += tree[step * (2 * me + 1) - 1];
    }
    if (me == 0) tree[255] = 0;
    for (int active = 1; active < 256; active *= 2) {
        step >>= 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) {
            int left = step * (2 * me + 1) - 1, right = left + step;
            uint carried = tree[left];
            tree[left] = tree[right];
            tree[right] += carried;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[2 * at] = tree[2 * me];
    out[2 * at + 1] = tree[2 * me + 1];
}
