// Records whose length is an argument.
// cpu: 262144
// gpu: 8388608
// global: N
// args: in:f32[N*5] out:f32[N*5] int=5
kernel void run(global const float *in, global float *out, int fields) {
    int first = get_global_id(0) * fields;
    float squares = 0;
    for (int f = 0; f < fields; f++) squares += in[first + f] * in[first + f];
    for (int f = 0; f < fields; f++) out[first + f] = in[first + f] * rsqrt(squares);
}
