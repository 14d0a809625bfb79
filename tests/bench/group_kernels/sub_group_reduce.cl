// A sum of each group's values: sub-groups reduce theirs, and the first reduces those sums.
// cpu: 4194304
// gpu: 134217728
// global: N
// local: 256
// args: in:f32[N] out:f32[N/256]
// options: -cl-std=CL3.0
kernel void run(global const float *x, global float *sums) {
    local float parts[256];
    uint lane = get_sub_group_local_id();
    float sum = sub_group_reduce_add(x[get_global_id(0)]);
    if (lane == 0) parts[get_sub_group_id()] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_sub_group_id() != 0) return;
    sum = 0;
    for (uint i = lane; i < get_num_sub_groups(); i += get_sub_group_size()) sum += parts[i];
    sum = sub_group_reduce_add(sum);
    if (lane == 0) sums[get_group_id(0)] = sum;
}
