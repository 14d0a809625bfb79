// A prefix sum of each group's values by the built-in collective.
// cpu: 4194304
// gpu: 134217728
// global: N
// local: 256
// args: in:u32[N] out:u32[N]
// options: -cl-std=CL3.0
kernel void run(global const uint *x, global uint *sums) {
    sums[get_global_id(0)] = work_group_scan_inclusive_add(x[get_global_id(0)]);
}
