// A step of a graph search, where few work-items have work.
// cpu: 1048576
// gpu: 16777216
// global: N
// local: 256
// args: in:u8[N] in:u32[N*4] out:u8[N] int=N
kernel void run(global const uchar *levels, global const uint *edges, global char *reached, int n) {
    int node = get_global_id(0);
    if (node < n && levels[node] < 24)
        for (int e = 0; e < 1 + (levels[node] & 3); e++) {
            uint other = edges[node * 4 + e] % n;
            if (levels[other] > 128) reached[other] = 1;
        }
}
