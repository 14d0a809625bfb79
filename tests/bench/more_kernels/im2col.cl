// Patches copied to columns, with padding.
// cpu: 1048576
// gpu: 16777216
// global: N
// args: in:f32[N] out:f32[N*9] int=128 int=3
kernel void run(global const float *in, global float *out, int side, int size) {
    int i = get_global_id(0), x = i % side, y = i / side % side, channel = i / (side * side);
    out += (channel * size * size * side + y) * side + x;
    for (int v = 0; v < size; v++)
        for (int u = 0; u < size; u++, out += side * side) {
            int h = y + v - 1, w = x + u - 1;
            *out = h >= 0 && w >= 0 && h < side && w < side ? in[(channel * side + h) * side + w] : 0;
        }
}
