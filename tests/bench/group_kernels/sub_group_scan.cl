// A prefix sum of each group's values: sub-groups scan theirs, and the first scans their totals.
// cpu: 4194304
// gpu: 134217728
// global: N
// local: 256
// args: in:u32[N] out:u32[N]
// options: -cl-std=CL3.0
kernel void run(global const uint *x, global uint *sums) {
    local uint totals[256];
    uint lane = get_sub_group_local_id(), size = get_sub_group_size(), count = get_num_sub_groups();
    uint sum = sub_group_scan_inclusive_add(x[get_global_id(0)]);
    if (lane == size - 1) totals[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() == 0) {
        uint carry = 0;
        for (uint first = 0; first < count; first += size) {
            uint total = first + lane < count ? totals[first + lane] : 0;
            uint before = carry + sub_group_scan_exclusive_add(total);
            if (first + lane < count) totals[first + lane] = before;
            carry = sub_group_broadcast(before + total, size - 1);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[get_global_id(0)] = totals[get_sub_group_id()] + sum;
}
