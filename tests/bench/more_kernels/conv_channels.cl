// A convolution layer: loops over channels and a window whose size is an argument.
// cpu: 128
// gpu: 1024
// global: N,N,16
// args: in:f32[N*N*16] in:f32[2304] out:f32[N*N*16] int=N int=3
kernel void run(global const float *in, global const float *weights, global float *out, int n, int window) {
    int x = get_global_id(0), y = get_global_id(1), map = get_global_id(2);
    float sum = 0;
    for (int channel = 0; channel < 16; channel++)
        for (int j = 0; j < window; j++)
            for (int i = 0; i < window; i++) {
                int u = x + i - window / 2, v = y + j - window / 2;
                if (u >= 0 && u < n && v >= 0 && v < n)
                    sum += in[(channel * n + v) * n + u] * weights[((map * 16 + channel) * window + j) * window + i];
            }
    out[(map * n + y) * n + x] = sum;
}
