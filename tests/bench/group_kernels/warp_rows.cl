// Written for warps: 32 work-items sum a row, and combine their sums by shuffles.
// cpu: 16384
// gpu: 524288
// global: N*32
// local: 128
// args: in:f32[N*256] out:f32[N] int=256
// options: -cl-std=CL3.0
__attribute__((intel_reqd_sub_group_size(32)))
kernel void run(global const float *x, global float *sums, int width) {
    int row = get_group_id(0) * get_num_sub_groups() + get_sub_group_id(), lane = get_sub_group_local_id();
    float sum = 0;
    for (int i = lane; i < width; i += 32) sum += x[row * width + i];
    for (uint gap = 16; gap > 0; gap /= 2) sum += sub_group_shuffle_xor(sum, gap);
    if (lane == 0) sums[row] = sum;
}
