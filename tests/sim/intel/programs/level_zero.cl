// Adds to each element the one at the mirrored place in its group.
kernel void add_mirrored(global int *values, int factor) {
    local int group[64];
    size_t id = get_local_id(0);
    group[id] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] += factor * group[get_local_size(0) - 1 - id];
}
