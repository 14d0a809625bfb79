// The best eight of a row, kept in a private array.
// cpu: 8192
// gpu: 262144
// global: N
// args: in:f32[N*256] out:f32[N*8] int=256
kernel void run(global const float *in, global float *out, int length) {
    float best[8] = {0};
    for (int i = 0; i < length; i++) {
        float value = in[get_global_id(0) * length + i];
        if (value <= best[7]) continue;
        int at = 7;
        for (; at > 0 && best[at - 1] < value; at--) best[at] = best[at - 1];
        best[at] = value;
    }
    vstore8(vload8(0, best), get_global_id(0), out);
}
