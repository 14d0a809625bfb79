// A counter-based generator with mul_hi, and the Box-Muller transform.
// cpu: 524288
// gpu: 33554432
// global: N
// args: out:f32[N*2]
kernel void run(global float2 *out) {
    uint2 c = (uint2)(get_global_id(0), 7);
    for (uint key = 0, i = 0; i < 10; i++, key += 0x9e3779b9) c = (uint2)(mul_hi(c.x, 0xd256d193u) ^ key ^ c.y, c.x * 0xd256d193u);
    float2 u = (convert_float2(c >> 8) + 0.5f) * 0x1p-24f;
    out[get_global_id(0)] = sqrt(-2 * log(u.x)) * (float2)(cospi(2 * u.y), sinpi(2 * u.y));
}
