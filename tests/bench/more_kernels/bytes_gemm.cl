// A product of signed bytes, four at a time.
// cpu: 512
// gpu: 2048
// global: N,N
// args: in:i8[N*N] in:i8[N*N] out:i32[N*N] int=N
kernel void run(global const char4 *a, global const char4 *b, global int *c, int n) {
    int column = get_global_id(0), row = get_global_id(1), sum = 0;
    for (int k = 0; k < n / 4; k++) {
        int4 p = convert_int4(a[row * (n / 4) + k]) * convert_int4(b[k * n + column]);
        sum += p.x + p.y + p.z + p.w;
    }
    c[row * n + column] = sum;
}
