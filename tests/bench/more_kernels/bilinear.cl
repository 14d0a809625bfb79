// Resampling a byte image at fractional positions.
// cpu: 1024
// gpu: 8192
// global: N,N
// args: in:u8[N*N*4] out:f32[N*N*4] int=N
kernel void run(global const uchar4 *in, global float4 *out, int n) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float2 from = (float2)(0.75f * at.x + 0.125f * at.y, 0.75f * at.y + 0.125f * at.x), whole = floor(from), part = from - whole;
    int2 p = min(convert_int2(whole), n - 2);
    float4 top = mix(convert_float4(in[p.y * n + p.x]), convert_float4(in[p.y * n + p.x + 1]), part.x);
    float4 bottom = mix(convert_float4(in[(p.y + 1) * n + p.x]), convert_float4(in[(p.y + 1) * n + p.x + 1]), part.x);
    out[at.y * n + at.x] = mix(top, bottom, part.y);
}
