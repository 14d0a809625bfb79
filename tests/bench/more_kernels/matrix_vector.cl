// Each work-item walks along a row of its own.
// cpu: 2048
// gpu: 16384
// global: N
// args: in:f32[N*N] in:f32[N] out:f32[N] int=N
kernel void run(global const float *matrix, global const float *x, global float *y, int n) {
    int row = get_global_id(0);
    float sum = 0;
    for (int column = 0; column < n; column++) sum += matrix[row * n + column] * x[column];
    y[row] = sum;
}
