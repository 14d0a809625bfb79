// Inline PTX with an output in each class of register. Every element of `out` becomes 1.

kernel void k(global int *out, global float *sum, ulong all_ones) {
    ushort narrow;
    asm("mov.b16 %0, %1;" : "=h"(narrow) : "h"((ushort)all_ones));
    out[0] = narrow == USHRT_MAX;

    uint word;
    asm("popc.b64 %0, %1;" : "=r"(word) : "l"(all_ones));
    out[1] = word == 64;

    ulong low = all_ones, high = 4;
    asm("add.cc.u64 %0, %0, %2; addc.u64 %1, %1, 0;" : "+l"(low), "+l"(high) : "n"(3));
    out[2] = low == 2 && high == 5;

    float before;
    asm volatile("atom.global.add.f32 %0, [%1], %2;" : "=f"(before) : "l"(sum), "f"(0.5f) : "memory");
    out[3] = *sum == before + 0.5f;

    double root;
    asm("{ .reg .f64 square; cvt.rn.f64.u32 square, %1; sqrt.rn.f64 %0, square; }" : "=d"(root) : "r"(word));
    out[4] = root == 8;
}
