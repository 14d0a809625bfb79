// Two work-items to a group, each summing a short column.
// cpu: 1024
// gpu: 8192
// global: N,N/8
// local: 2,1
// args: in:i32[N*N] out:i64[N*N/8] int=N
kernel void run(global const int *in, global long *out, int n) {
    size_t x = get_group_id(0) * get_local_size(0) + get_local_id(0), y = get_group_id(1);
    long sum = 0;
    for (int i = 0; i < 8; i++) sum += (long)in[(y * 8 + i) * n + x] * (i + 1);
    out[y * n + x] = sum;
}
