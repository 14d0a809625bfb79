// A private row of dynamic programming for each pair of words.
// cpu: 16384
// gpu: 1048576
// global: N
// args: in:u8[N*24] in:u8[N*24] out:u8[N] int=24
kernel void run(global const uchar *a, global const uchar *b, global uchar *out, int length) {
    int id = get_global_id(0);
    short row[33];
    for (int j = 0; j <= length; j++) row[j] = j;
    for (int i = 1; i <= length; i++) {
        short diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= length; j++) {
            short above = row[j];
            row[j] = min(min(above, row[j - 1]) + 1, diagonal + ((a[id * length + i - 1] ^ b[id * length + j - 1]) & 3 ? 1 : 0));
            diagonal = above;
        }
    }
    out[id] = row[length];
}
