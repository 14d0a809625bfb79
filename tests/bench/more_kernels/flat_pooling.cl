// A flat index is taken apart by divisions by arguments.
// cpu: 1048576
// gpu: 33554432
// global: N
// local: 256
// args: in:f32[N*4] out:f32[N] int=N int=64 int=64 int=2
kernel void run(global const float *in, global float *out, int count, int width, int height, int size) {
    for (int i = get_global_id(0); i < count; i += get_global_size(0)) {
        int x = i % width, y = i / width % height, plane = i / width / height;
        float best = -FLT_MAX;
        for (int v = y * size; v < (y + 1) * size; v++)
            for (int u = x * size; u < (x + 1) * size; u++) best = fmax(best, in[(plane * height * size + v) * width * size + u]);
        out[i] = best;
    }
}
