// A triangular update, where half the work-items leave at once.
// cpu: 1536
// gpu: 8192
// global: N,N
// local: 16,16
// args: in:f64[N*N] out:f64[N*N] int=N int=3
kernel void run(global const double *a, global double *out, uint n, uint pivot) {
    uint j = get_global_id(0), i = get_global_id(1);
    if (j > i || j <= pivot) return;
    out[i * n + j] = a[i * n + j] - a[i * n + pivot] * a[j * n + pivot] / (a[pivot * n + pivot] + 1);
}
