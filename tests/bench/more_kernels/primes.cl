// Trial division, of very uneven length.
// cpu: 131072
// gpu: 4194304
// global: N
// args: out:u8[N]
kernel void run(global uchar *is_prime) {
    uint n = get_global_id(0) * 2 + 1000001;
    for (uint d = 3; d * d <= n; d += 2)
        if (n % d == 0) return;
    is_prime[get_global_id(0)] = 1;
}
