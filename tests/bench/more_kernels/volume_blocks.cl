// A 3D range in groups of 4x4x4, with integer vectors as indices.
// cpu: 128
// gpu: 512
// global: N,N,N
// local: 4,4,4
// args: in:u16[N*N*N] out:f32[N*N*N] int=N
float at(global const ushort *volume, int4 p, int n) {
    p = clamp(p, 0, n - 1);
    return volume[mad24(mad24(p.z, n, p.y), n, p.x)];
}
kernel void run(global const ushort *volume, global float *out, int n) {
    int4 p = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0), d = (int4)(1, 0, 0, 0);
    float3 slope = (float3)(at(volume, p + d, n) - at(volume, p - d, n), at(volume, p + d.yxyy, n) - at(volume, p - d.yxyy, n),
                            at(volume, p + d.yyxy, n) - at(volume, p - d.yyxy, n));
    out[(p.z * n + p.y) * n + p.x] = length(slope);
}
