// Local tiles and a 4x4 block of results for each work-item.
// cpu: 512
// gpu: 4096
// global: N/4,N/4
// local: 16,16
// args: in:f32[N*N] in:f32[N*N] out:f32[N*N] int=N
kernel void run(global const float *a, global const float *b, global float *c, int n) {
    local float left[16][64], right[16][64];
    int x = get_local_id(0), y = get_local_id(1), column = get_group_id(0) * 64, row = get_group_id(1) * 64;
    float sum[4][4] = {{0}};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; i++) {
            left[x][y + 16 * i] = a[(row + y + 16 * i) * n + start + x];
            right[y][x + 16 * i] = b[(start + y) * n + column + x + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sum[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(row + y + 16 * i) * n + column + x + 16 * j] = sum[i][j];
}
