// Dynamic programming along the diagonals of a local tile.
// cpu: 65536
// gpu: 2097152
// global: N
// local: 16
// args: in:u8[N*16] out:i32[N*16]
kernel void run(global const uchar *scores, global int *out) {
    local int table[17][17], gain[16][16];
    int me = get_local_id(0), base = get_group_id(0) * 256;
    for (int row = 0; row < 16; row++) gain[row][me] = scores[base + row * 16 + me] % 7 - 3;
    table[0][me + 1] = table[me + 1][0] = -me;
    if (me == 0) table[0][0] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int m = 0; m < 31; m++) {
        int x = me + 1, y = m - me + 1;
        if (y >= 1 && y <= 16) table[y][x] = max(table[y - 1][x - 1] + gain[y - 1][x - 1], max(table[y][x - 1], table[y - 1][x]) - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int row = 0; row < 16; row++) out[base + row * 16 + me] = table[row + 1][me + 1];
}
