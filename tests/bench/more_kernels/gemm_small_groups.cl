// Tiles of 8 by 8, narrower than a vector, with unsigned indices.
// cpu: 512
// gpu: 4096
// global: N,N
// local: 8,8
// args: in:f32[N*N] in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *a, global const float *b, global float *c, uint n) {
    local float ta[8][8], tb[8][8];
    uint x = get_local_id(0), y = get_local_id(1), col = get_group_id(0) * 8 + x, row = get_group_id(1) * 8 + y;
    float sum = 0;
    for (uint t = 0; t < n; t += 8) {
        ta[y][x] = a[row * n + t + x];
        tb[y][x] = b[(t + y) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < 8; k++) sum = mad(ta[y][k], tb[k][x], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + col] = sum;
}
