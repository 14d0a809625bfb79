// Decision trees of structs, followed to a leaf.
// cpu: 65536
// gpu: 4194304
// global: N
// args: in:f32[N*8] in:f32[32*1024] out:f32[N]
typedef struct { float threshold, feature; } Node;
kernel void run(global const float *samples, global const Node *forest, global float *out) {
    global const float *sample = samples + get_global_id(0) * 8;
    float votes = 0;
    for (int tree = 0; tree < 32; tree++) {
        global const Node *nodes = forest + tree * 512;
        int at = 1;
        while (at < 256) at = 2 * at + (sample[(int)(nodes[at].feature * 8)] > nodes[at].threshold);
        votes += nodes[at].threshold;
    }
    out[get_global_id(0)] = votes;
}
