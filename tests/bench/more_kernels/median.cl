// A private array, sorted by insertion.
// cpu: 512
// gpu: 4096
// global: N*N
// args: in:u16[N*N] out:u16[N*N] int=N
kernel void run(global const ushort *in, global ushort *out, int n) {
    int x = get_global_id(0) % n, y = get_global_id(0) / n, count = 0;
    ushort window[9];
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++) {
            ushort value = in[min(max(y + dy, 0), n - 1) * n + min(max(x + dx, 0), n - 1)];
            int at = count++;
            for (; at > 0 && window[at - 1] > value; at--) window[at] = window[at - 1];
            window[at] = value;
        }
    out[y * n + x] = window[4];
}
