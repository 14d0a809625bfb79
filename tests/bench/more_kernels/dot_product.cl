// A grid-stride loop over float4 values, then a tree in local memory.
// cpu: 1048576
// gpu: 33554432
// global: 16384
// local: 64
// args: in:f32[N*4] in:f32[N*4] out:f32[256] int=N
kernel void run(global const float4 *a, global const float4 *b, global float *sums, uint n) {
    local float part[64];
    size_t me = get_local_id(0);
    float sum = 0;
    for (uint i = get_global_id(0); i < n; i += get_global_size(0)) sum += dot(a[i], b[i]);
    part[me] = sum;
    for (size_t step = 1; step < get_local_size(0); step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me % (2 * step) == 0) part[me] += part[me + step];
    }
    if (me == 0) sums[get_group_id(0)] = part[0];
}
