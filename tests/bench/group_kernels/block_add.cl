// An elementwise sum as SYCL libraries write it: each sub-group moves whole blocks, or else single values.
// cpu: 1048576
// gpu: 134217728
// global: N/8
// local: 128
// args: in:f32[N] in:f32[N] out:f32[N] int=N
// options: -cl-std=CL3.0
#define READ(p) as_float4(intel_sub_group_block_read4((global const uint *)(p)))
kernel void run(global const float *a, global const float *b, global float *sums, int count) {
    size_t size = get_max_sub_group_size();
    size_t first = 8 * (get_group_id(0) * get_local_size(0) + get_sub_group_id() * size);
    if (first + 8 * size < count) {
        for (size_t at = first; at < first + 8 * size; at += 4 * size)
            intel_sub_group_block_write4((global uint *)sums + at, as_uint4(READ(a + at) + READ(b + at)));
    } else {
        for (size_t i = first + get_sub_group_local_id(); i < count; i += size) sums[i] = a[i] + b[i];
    }
}
