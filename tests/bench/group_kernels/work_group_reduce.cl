// A sum of each group's values by the built-in collective.
// cpu: 4194304
// gpu: 134217728
// global: N
// local: 256
// args: in:f32[N] out:f32[N/256]
// options: -cl-std=CL3.0
kernel void run(global const float *x, global float *sums) {
    float sum = work_group_reduce_add(x[get_global_id(0)]);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = sum;
}
