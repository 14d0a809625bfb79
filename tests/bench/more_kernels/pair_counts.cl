// Distances between all pairs, binned in local memory.
// cpu: 2048
// gpu: 65536
// global: N
// local: 64
// args: in:f32[N*2] out:u32[64] int=N
kernel void run(global const float2 *points, global uint *bins, int n) {
    local uint counts[64];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int2 here = convert_int2(points[get_global_id(0)] * 32);
    for (int j = get_global_id(0) + 1; j < n; j++) {
        uint2 d = abs(convert_int2(points[j] * 32) - here);
        atomic_inc(counts + d.x + d.y);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(bins + get_local_id(0), counts[get_local_id(0)]);
}
