// Common activations of a neural network, on float8.
// cpu: 262144
// gpu: 8388608
// global: N
// args: in:f32[N*8] out:f32[N*8]
kernel void run(global const float8 *in, global float8 *out) {
    float8 x = in[get_global_id(0)] * 8 - 4;
    out[get_global_id(0)] = 0.5f * x * (1 + tanh(0.7978846f * (x + 0.044715f * x * x * x))) + 1 / (1 + exp(-x)) + fmax(x, 0);
}
