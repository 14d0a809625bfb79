// A relaxation that stores only where it improves.
// cpu: 1536
// gpu: 8192
// global: N,N
// local: 16,16
// args: in:u32[N*N] out:u32[N*N] int=N int=7
kernel void run(global const uint *distance, global uint *via, uint n, uint k) {
    int x = get_global_id(0), y = get_global_id(1);
    uint detour = distance[y * n + k] / 4 + distance[k * n + x] / 4;
    if (detour < distance[y * n + x] / 2) via[y * n + x] = detour;
}
