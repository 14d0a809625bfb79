// A signal that dies away, in a program that allows denormal numbers to be flushed.
// options: -cl-denorms-are-zero
// cpu: 16384
// gpu: 4194304
// global: N
// args: in:f32[N] out:f32[N] int=400
kernel void run(global const float *in, global float *out, int steps) {
    float signal = in[get_global_id(0)] * 1e-36f, energy = 1;
    for (int i = 0; i < steps; i++) signal *= 0.97f, energy += signal;
    out[get_global_id(0)] = energy;
}
