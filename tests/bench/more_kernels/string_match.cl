// Bytes compared until they differ, and a count kept by atomics.
// cpu: 8388608
// gpu: 268435456
// global: N
// args: in:u8[N] in:u8[8] out:u32[1] int=N
kernel void run(global const uchar *text, constant uchar *word, global uint *count, int n) {
    int at = get_global_id(0);
    if (at + 8 > n) return;
    for (int i = 0; i < 8; i++)
        if ((text[at + i] & 3) != (word[i] & 3)) return;
    atomic_inc(count);
}
