// A transform of 4 by 4 blocks in local memory: groups narrower than a vector.
// cpu: 1024
// gpu: 8192
// global: N,N
// local: 4,4
// args: in:f32[N*N] out:f32[N*N] int=N
constant float basis[16] = {1, 1, 1, 1, 2, 1, -1, -2, 1, -1, -1, 1, 1, -2, 2, -1};
kernel void run(global const float *in, global float *out, int n) {
    local float block[4][4], rows[4][4];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * n + get_global_id(0);
    block[y][x] = in[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < 4; k++) sum += basis[x * 4 + k] * block[y][k];
    rows[y][x] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    sum = 0;
    for (int k = 0; k < 4; k++) sum += basis[y * 4 + k] * rows[k][x];
    out[at] = sum;
}
