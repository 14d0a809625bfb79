// The source of the stored binaries. It uses each part of the portable form that a later release
// must still understand: argument kinds, tables, calls, built-ins, barriers, printf and images.
typedef struct { char small; long large; } Pair;

constant int primes[4] = {2, 3, 5, 7};

__attribute__((noinline)) int prime(int index) { return primes[index & 3]; }

kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void k(global int *out, constant float *angle, Pair pair, local int *scratch)
{
    size_t id = get_local_id(0);
    scratch[id] = prime(id) * SCALE;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(out, scratch[3 - id] + pair.small + pair.large + convert_int_rte(10 * cos(*angle)));
    if (pair.large < 0)
        printf("%d\n", *out);
}

kernel void width(global int *out, read_only image2d_t image, sampler_t sampler)
{
    *out = get_image_width(image) + read_imageui(image, sampler, (int2)(1, 0)).x;
}
