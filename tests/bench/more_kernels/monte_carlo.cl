// A 64-bit random generator, and a global atomic.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:u64[N] out:u32[1] int=256
kernel void run(global const ulong *seeds, global uint *hits, int samples) {
    ulong state = seeds[get_global_id(0)];
    uint inside = 0;
    for (int i = 0; i < samples; i++) {
        state = state * 6364136223846793005ul + 1442695040888963407ul;
        uint x = state >> 49, y = (state >> 34) & 0x7fff;
        if (x * x + y * y < 1u << 30) inside++;
    }
    atomic_add(hits, inside);
}
