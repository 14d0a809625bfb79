// One step of k-means: nested loops over rows of eight features.
// cpu: 131072
// gpu: 8388608
// global: N
// args: in:f32[N*8] in:f32[256] out:f32[N] int=32 int=8
kernel void run(global const float *points, constant float *centres, global float *nearest, int count, int features) {
    size_t me = get_global_id(0);
    float best = INFINITY;
    for (int c = 0; c < count; c++) {
        float distance = 0;
        for (int f = 0; f < features; f++) {
            float d = points[me * features + f] - centres[c * features + f];
            distance += d * d;
        }
        if (distance < best) best = distance;
    }
    nearest[me] = best;
}
