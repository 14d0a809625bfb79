// Bit counts of 64-bit words, with the best match kept.
// cpu: 4096
// gpu: 262144
// global: N
// args: in:u64[N*4] in:u64[1024*4] out:i32[N]
kernel void run(global const ulong4 *queries, global const ulong4 *known, global int *out) {
    ulong4 mine = queries[get_global_id(0)];
    int best = 999, best_index = 0;
    for (int i = 0; i < 1024; i++) {
        ulong4 bits = popcount(mine ^ known[i]);
        int distance = bits.x + bits.y + bits.z + bits.w;
        if (distance < best) best = distance, best_index = i;
    }
    out[get_global_id(0)] = best_index;
}
