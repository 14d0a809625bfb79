// A 64-bit integer loop of very uneven length.
// cpu: 131072
// gpu: 16777216
// global: N
// args: out:u32[N]
kernel void run(global uint *steps) {
    uint count = 0;
    for (ulong n = get_global_id(0) + 1; n != 1; count++) n = n & 1 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}
