// Gaussian elimination of a private 6x6 matrix of doubles.
// cpu: 32768
// gpu: 1048576
// global: N
// args: in:f64[N*36] out:f64[N]
kernel void run(global const double *in, global double *out) {
    double m[6][6], determinant = 1;
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 6; j++) m[i][j] = in[get_global_id(0) * 36 + i * 6 + j] + (i == j ? 6 : 0);
    for (int k = 0; k < 6; k++) {
        determinant *= m[k][k];
        for (int i = k + 1; i < 6; i++) {
            double factor = m[i][k] / m[k][k];
            for (int j = k; j < 6; j++) m[i][j] -= factor * m[k][j];
        }
    }
    out[get_global_id(0)] = determinant;
}
