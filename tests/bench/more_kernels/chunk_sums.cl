// Written for a CPU: groups of one, each with a long stretch of memory.
// cpu: 4194304
// gpu: 134217728
// global: N/16384
// local: 1
// args: in:u32[N] out:u32[N/16384] int=16384
kernel void run(global const uint *in, global uint *sums, int length) {
    global const uint *mine = in + get_global_id(0) * length;
    uint sum = 0;
    for (int i = 0; i < length; i++) sum += mine[i] ^ mine[i] >> 7;
    sums[get_global_id(0)] = sum;
}
