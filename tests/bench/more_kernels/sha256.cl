// Hash rounds over a private message schedule.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:u32[N*16] in:u32[64] out:u32[N*8]
#define RIGHT(x, n) rotate(x, 32u - n)
kernel void run(global const uint *blocks, constant uint *k, global uint *out) {
    size_t id = get_global_id(0);
    uint w[64], s[8];
    for (int i = 0; i < 16; i++) w[i] = blocks[id * 16 + i];
    for (int i = 16; i < 64; i++)
        w[i] = w[i - 16] + w[i - 7] + (RIGHT(w[i - 15], 7) ^ RIGHT(w[i - 15], 18) ^ w[i - 15] >> 3) +
               (RIGHT(w[i - 2], 17) ^ RIGHT(w[i - 2], 19) ^ w[i - 2] >> 10);
    for (int i = 0; i < 8; i++) s[i] = k[i];
    for (int i = 0; i < 64; i++) {
        uint t = s[7] + (RIGHT(s[4], 6) ^ RIGHT(s[4], 11) ^ RIGHT(s[4], 25)) + bitselect(s[6], s[5], s[4]) + k[i] + w[i];
        uint u = (RIGHT(s[0], 2) ^ RIGHT(s[0], 13) ^ RIGHT(s[0], 22)) + bitselect(s[0], s[1], s[0] ^ s[2]);
        for (int j = 7; j > 0; j--) s[j] = s[j - 1];
        s[4] += t;
        s[0] = t + u;
    }
    for (int i = 0; i < 8; i++) out[id * 8 + i] = s[i];
}
