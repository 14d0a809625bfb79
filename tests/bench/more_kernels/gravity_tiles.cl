// Bodies as float4, staged through local memory.
// cpu: 4096
// gpu: 65536
// global: N
// local: 64
// args: in:f32[N*4] out:f32[N*4] int=N
// tolerance: 0.001
kernel void run(global const float4 *bodies, global float4 *out, int n) {
    local float4 tile[64];
    int me = get_local_id(0);
    float4 here = bodies[get_global_id(0)], pull = 0;
    for (int start = 0; start < n; start += get_local_size(0)) {
        tile[me] = bodies[start + me];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = 0; j < get_local_size(0); j++) {
            float4 r = tile[j] - here;
            float inverse = 1.0f / sqrt(dot(r.xyz, r.xyz) + 0.01f);
            pull += r * (tile[j].w * inverse * inverse * inverse);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = pull;
}
