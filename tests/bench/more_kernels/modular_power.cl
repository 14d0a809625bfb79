// 64-bit remainders by an argument.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:u32[N] out:u32[N] int=1000003
kernel void run(global const uint *in, global uint *out, uint modulus) {
    ulong base = in[get_global_id(0)] % modulus, result = 1;
    for (uint e = get_global_id(0); e; e >>= 1) {
        if (e & 1) result = result * base % modulus;
        base = base * base % modulus;
    }
    out[get_global_id(0)] = result;
}
