// What Intel's compiler of 2022 gets wrong, unless the SPIR-V avoids it.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

kernel void k(global uint *data) {
    uint id = get_global_id(0), x = data[id];

    char divisors[5] = {id, 2, 3, get_local_id(0), 5}, negative = -100 - (x & 15);
    ulong hash = negative % (divisors[x % 5] & 126 | 1);

    long large = (x + 1UL) * 0x9e3779b97f4a7c15UL;
    hash = hash * 31 + add_sat(large, large);

    uchar bytes[1001] __attribute__((aligned(4)));
    int words[12] __attribute__((aligned(64)));
    for (int i = 0; i < 12; i++)
        bytes[i] = id + i, words[i] = id * 100 + i;
    hash = hash * 31 + ((uint *)bytes)[x % 3];
    hash = hash * 31 + *(private int *)((size_t)words + (x & 7) * 4);

    data[id] = hash ^ hash >> 32;
    barrier(CLK_GLOBAL_MEM_FENCE);
    atom_add((global long *)data + id / 2, (long)id << 33);
}
