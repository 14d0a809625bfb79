// Each work-item declares a large stack, uses little of it, and keeps it across a barrier.
// cpu: 32768
// gpu: 262144
// global: N
// local: 256
// args: in:u32[N] out:u32[N] int=16
kernel void run(global const uint *in, global uint *out, int used) {
    uint stack[8192], i = get_global_id(0);
    for (int j = 0; j < used; j++) stack[j] = i + j;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = stack[in[i] & 7];
}
