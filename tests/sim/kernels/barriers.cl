// Values are read before a barrier, but used only on one path after it, which also overwrites them.
kernel void k(global uint *data) {
    local uint tile[96];
    uint me = get_local_id(0), x = data[get_global_id(0)];
    for (uint round = 0; round < get_num_groups(0) * 3; round++) {
        tile[me] = x + round;
        barrier(CLK_LOCAL_MEM_FENCE);
        uint mirrored = tile[95 - me];
        barrier(CLK_LOCAL_MEM_FENCE);
        if ((round ^ get_group_id(0)) & 1)
            data[get_global_id(0)] += mirrored;
    }
}
