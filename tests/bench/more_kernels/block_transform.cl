// An 8x8 transform in each group, through local memory.
// cpu: 1024
// gpu: 8192
// global: N,N
// local: 8,8
// args: in:f32[N*N] in:f32[64] out:f32[N*N] int=N
kernel void run(global const float *in, global const float *basis, global float *out, uint n) {
    local float middle[64];
    uint i = get_local_id(0), j = get_local_id(1);
    float sum = 0;
    for (uint k = 0; k < 8; k++) sum += basis[k * 8 + i] * in[(get_group_id(1) * 8 + k) * n + get_group_id(0) * 8 + j];
    middle[j * 8 + i] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (uint k = 0; k < 8; k++) sum += middle[i * 8 + k] * basis[k * 8 + j];
    out[get_global_id(1) * n + get_global_id(0)] = sum;
}
