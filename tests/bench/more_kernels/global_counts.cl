// Atomic counters in global memory.
// cpu: 1048576
// gpu: 16777216
// global: N
// args: in:u32[N] out:u32[65536]
kernel void run(global const uint *in, global uint *counts) { atomic_inc(&counts[in[get_global_id(0)] >> 16]); }
