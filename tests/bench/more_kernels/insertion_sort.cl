// Sorting a private array, with indices that depend on the data.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:u32[N*16] out:u32[N*16]
kernel void run(global const uint *in, global uint *out) {
    uint keys[16];
    size_t first = get_global_id(0) * 16;
    for (int i = 0; i < 16; i++) {
        uint key = in[first + i];
        int j = i;
        for (; j > 0 && keys[j - 1] > key; j--) keys[j] = keys[j - 1];
        keys[j] = key;
    }
    for (int i = 0; i < 16; i++) out[first + i] = keys[i];
}
