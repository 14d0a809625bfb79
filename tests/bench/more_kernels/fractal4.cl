// Each work-item iterates four points, and leaves when all have escaped.
// cpu: 512
// gpu: 4096
// global: N/4,N
// args: out:i32[N*N] int=N
#pragma OPENCL FP_CONTRACT OFF
kernel void run(global int4 *out, int n) {
    float4 cx = ((float4)(0, 1, 2, 3) + get_global_id(0) * 4) * (1.0f / 256) - 1.5f, cy = get_global_id(1) * (1.0f / 256) - 1, x = 0, y = 0;
    int4 count = 0, inside = -1;
    for (int i = 0; i < 128 && any(inside); i++) {
        float4 next = x * x - y * y + cx;
        y = select(y, 2 * x * y + cy, inside);
        x = select(x, next, inside);
        inside = x * x + y * y <= 4;
        count -= inside;
    }
    out[get_global_id(1) * (n / 4) + get_global_id(0)] = count;
}
