// Shorts, with unsigned indices in a loop of run-time length.
// cpu: 1048576
// gpu: 33554432
// global: N/2
// args: in:u16[N] in:u16[64] out:u16[N/2] int=64
kernel void run(global const short *signal, constant short *taps, global short *out, uint count) {
    uint at = get_global_id(0);
    int sum = 0;
    for (uint i = 0; i < count; i++) sum += signal[at + i] * (taps[i] >> 8);
    out[at] = sum >> 12;
}
