// Float sums in global memory through compare-and-swap, as OpenCL 1.2 programs write them.
// cpu: 1048576
// gpu: 4194304
// global: N
// args: in:u32[N] in:f32[N] out:f32[65536]
kernel void run(global const uint *cells, global const float *amounts, global float *sums) {
    int i = get_global_id(0);
    volatile global uint *sum = (volatile global uint *)sums + cells[i] % 65536;
    uint old, seen = *sum;
    do {
        old = seen;
        seen = atomic_cmpxchg(sum, old, as_uint(as_float(old) + amounts[i]));
    } while (seen != old);
}
