// Byte substitutions and shifts over a private state.
// cpu: 32768
// gpu: 4194304
// global: N
// args: in:u8[N*16] in:u8[256] out:u8[N*16]
kernel void run(global const uchar *in, constant uchar *box, global uchar *out) {
    uchar state[16], next[16];
    for (int i = 0; i < 16; i++) state[i] = in[get_global_id(0) * 16 + i];
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 16; i++) next[i] = box[state[(i + 4 * (i & 3)) & 15]];
        for (int i = 0; i < 16; i++) state[i] = next[i] ^ next[(i & 12) | ((i + 1) & 3)] << 1 ^ round;
    }
    for (int i = 0; i < 16; i++) out[get_global_id(0) * 16 + i] = state[i];
}
