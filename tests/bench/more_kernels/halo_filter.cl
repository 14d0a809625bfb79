// A tile with a halo in local memory, loaded by a loop over the group.
// cpu: 1024
// gpu: 8192
// global: N,N
// local: 16,8
// args: in:u16[N*N] out:u16[N*N] int=N
kernel void run(global const ushort *in, global ushort *out, int n) {
    local ushort tile[12][20];
    int x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 8;
    for (int j = y; j < 12; j += get_local_size(1))
        for (int i = x; i < 20; i += get_local_size(0))
            tile[j][i] = in[clamp(top + j - 2, 0, n - 1) * n + clamp(left + i - 2, 0, n - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++) sum += tile[y + j][x + i];
    out[(top + y) * n + left + x] = sum / 25;
}
