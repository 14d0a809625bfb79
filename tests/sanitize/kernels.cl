// Planted bugs, and correct kernels that look like them. `check` expects exactly the findings that the
// comments name: `finds KIND OBJECT` on every device, and `cpu finds` on the cpu device.
// launch.c gives each argument its value by its name, and runs two groups of 64.

#define I ((int)get_global_id(0))
#define L ((int)get_local_id(0))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

typedef struct {
    int key;
    float weights[3];
} Record;

// Bounds.

kernel void one_past_the_end(global int *a) {
    a[I + 1] = 7; // finds out-of-bounds a
}
kernel void before_the_start(global int *a, global int *b) {
    b[I] = a[I - 1]; // finds out-of-bounds a
}
kernel void far_away(global int *a) {
    a[(long)I << 28] = 7; // finds out-of-bounds a
}
kernel void into_the_parent(global int *part) {
    part[I] = 7; // finds out-of-bounds part
}
kernel void through_null(global int *null) {
    null[I] = 7; // finds out-of-bounds null
}
kernel void vector_over_the_end(global int *a, global int *b) {
    b[I] = vload4(0, a + I).w; // finds out-of-bounds a
}
kernel void atomic_over_the_end(global int *a, int n) {
    atomic_inc(&a[n]); // finds out-of-bounds a
}
kernel void retry_over_the_end(global int *a, int n) {
    while (atomic_cmpxchg(&a[n], 5, 6) != 5) { // finds out-of-bounds a
    }
}
kernel void struct_over_the_end(global int *a, global int *b) {
    Record record = ((global Record *)a)[I]; // finds out-of-bounds a
    b[I] = record.key;
}
kernel void either_buffer(global int *a, global int *b) {
    global int *chosen = I % 2 ? a : b + 2;
    chosen[I] = 7; // finds out-of-bounds b
}
kernel void walking_pointer(global int *a, global int *b, int n) {
    int sum = 0;
    for (global int *at = a; at <= a + n; at++)
        sum += *at; // finds out-of-bounds a
    b[I] = sum;
}
int element(const global int *array, int index) {
    return array[index]; // finds out-of-bounds a
}
kernel void in_a_helper(global int *a, global int *b) { b[I] = element(a, 2 * I); }
kernel void local_variable(global int *a) {
    local int tile[63];
    tile[L] = 1; // finds out-of-bounds tile
    SYNC;
    a[I] = tile[0];
}
kernel void local_argument(global int *a, local int *scratch) {
    scratch[L] = 1;
    SYNC;
    a[I] = scratch[L + 1]; // finds out-of-bounds scratch
}
kernel void copy_to_local(global int *a) {
    local int tile[32];
    event_t copied = async_work_group_copy(tile, a, 33, 0); // finds out-of-bounds tile
    wait_group_events(1, &copied);
}
kernel void constant_argument(global int *a, constant int *fixed) {
    a[I] = fixed[I + 3]; // finds out-of-bounds fixed
}
constant int primes[4] = {2, 3, 5, 7};
kernel void constant_table(global int *a) {
    a[I] = primes[I % 5]; // finds out-of-bounds primes
}
kernel void private_array(global int *a) {
    int counts[4] = {0};
    counts[I % 5]++; // finds out-of-bounds counts
    a[I] = counts[0];
}
kernel void private_constant_index(global int *a) {
    int pair[2] = {I, I};
    int *first = pair;
    a[I] = first[2]; // finds out-of-bounds pair
}
kernel void result_of_a_function(global float *a) {
    float cosines[2] = {0};
    a[I] = sincos(1.0f, &cosines[I % 3]); // finds out-of-bounds cosines
}
kernel void pixel_read(global int *a, read_only image2d_t picture) {
    a[I] = read_imagei(picture, (int2)(I % 9, 0)).x; // finds out-of-bounds picture
}
kernel void pixel_written(write_only image2d_t canvas) {
    write_imagei(canvas, (int2)(I % 8, I / 8), (int4)1); // finds out-of-bounds canvas
}
kernel void pixel_without_addressing(global int *a, read_only image2d_t picture) {
    const sampler_t bare = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST | CLK_NORMALIZED_COORDS_FALSE;
    a[I] = read_imagei(picture, bare, (int2)(0, I % 8 - 1)).x; // finds out-of-bounds picture
}
kernel void shared_allocation(global int *shared) {
    shared[I + 1] = 7; // finds out-of-bounds shared
}
kernel void through_an_integer(global int *a) {
    global int *aligned = (global int *)(((ulong)a + 15) & ~15UL);
    aligned[I + 8] = 7; // finds out-of-bounds a
}
kernel void pointer_from_memory(global ulong *pointers) {
    ((global int *)pointers[0])[I + 1] = 7; // finds out-of-bounds
}
kernel void wild_pointer_from_memory(global ulong *pointers) {
    ((global int *)pointers[2])[I] = 7; // finds out-of-bounds
}

// Rights.

kernel void read_only_buffer(global int *fixed) {
    fixed[I] = 7; // finds read-only-write fixed
}
kernel void read_only_counter(global int *fixed) {
    atomic_add(fixed, 1); // finds read-only-write fixed
}
kernel void freed_argument(global int *freed) {
    freed[I] = 7; // finds use-after-release freed
}
kernel void freed_pointer_from_memory(global int *a, global ulong *pointers) {
    a[I] = *(global int *)pointers[1]; // finds use-after-release
}

// Barriers.

kernel void barrier_for_a_few(global int *a) {
    if (L < 5)
        SYNC; // finds divergent-barrier
    a[I] = 1;
}
kernel void barrier_after_return(global int *a, int n) {
    if (I >= n - 3)
        return;
    SYNC; // finds divergent-barrier
    a[I] = 1;
}
kernel void barrier_in_uneven_loop(global int *a) {
    for (int i = L; i < 96; i += 64)
        SYNC; // finds divergent-barrier
    a[I] = 1;
}

// Races.

kernel void missing_barrier(global int *a) {
    local int tile[64];
    tile[L] = L; // cpu finds data-race tile
    a[I] = tile[63 - L]; // cpu finds data-race tile
}
kernel void missing_second_barrier(global int *a, local int *scratch) {
    int sum = 0;
    for (int round = 0; round < 2; round++) {
        scratch[L] = round + L; // cpu finds data-race scratch
        SYNC;
        sum += scratch[L ^ 1]; // cpu finds data-race scratch
    }
    a[I] = sum;
}
kernel void plain_counter(global int *a) {
    a[0] += 1; // cpu finds data-race a
}
kernel void between_groups(global int *a, global int *b) {
    a[I] = I; // cpu finds data-race a
    SYNC;
    b[I] = a[I ^ 64]; // cpu finds data-race a
}
kernel void one_word_for_each_group(global int *a) {
    if (L == 0)
        a[0] = I; // cpu finds data-race a
}
kernel void same_buffer_twice(global int *a, global int *alias) {
    if (I == 0)
        a[0] = 1; // cpu finds data-race
    if (I == 1)
        alias[0] = 2; // cpu finds data-race
}
kernel void shared_byte(global uchar *a) {
    a[I / 2] = I; // cpu finds data-race a
}
kernel void plain_beside_atomic(global int *a, global int *b) {
    if (I > 0)
        atomic_inc(a); // cpu finds data-race a
    else
        b[0] = a[0]; // cpu finds data-race a
}
kernel void counter_cleared_without_barrier(local int *scratch) {
    if (L == 0)
        scratch[0] = 0; // cpu finds data-race scratch
    atomic_inc(scratch); // cpu finds data-race scratch
}
kernel void counter_read_without_barrier(global int *a, global int *b) {
    atomic_inc(a + get_group_id(0)); // cpu finds data-race a
    if (L == 63)
        b[I] = a[get_group_id(0)]; // cpu finds data-race a
}
kernel void volatile_counter(volatile global int *a) {
    a[0] += 1; // cpu finds data-race a
}
kernel void one_value(global int *a) {
    a[0] = 1; // cpu finds same-value-race a
}

// Memory that nothing has written.

kernel void new_buffer(global int *a, global int *fresh) {
    a[I] = fresh[I]; // cpu finds uninitialised-read fresh
}
kernel void half_written_buffer(global int *a, global int *fresh) {
    if (I % 2)
        fresh[I] = 1;
    a[I] = fresh[I]; // cpu finds uninitialised-read fresh
}
kernel void counter_never_cleared(global int *fresh) {
    atomic_inc(fresh); // cpu finds uninitialised-read fresh
}
kernel void local_never_cleared(global int *a) {
    local int tile[64];
    if (I < 64)
        tile[L] = 1;
    SYNC;
    a[I] = tile[L]; // cpu finds uninitialised-read tile
}
kernel void private_element(global int *a) {
    int values[8];
    for (int i = 0; i < 7; i++)
        values[i] = i;
    a[I] = values[I % 8]; // cpu finds uninitialised-read values
}
kernel void private_scalar(global int *a) {
    int total;
    if (I != 77)
        total = 0;
    a[I] = total; // cpu finds uninitialised-read total
}

// Correct kernels.

kernel void tree_sum(global int *a, local int *scratch) {
    scratch[L] = a[I];
    for (int width = 32; width > 0; width /= 2) {
        SYNC;
        if (L < width)
            scratch[L] += scratch[L + width];
    }
    a[I] = scratch[L];
}
kernel void barrier_by_data(global int *a, global int *b) {
    if (a[I] >= 0)
        SYNC;
    b[I] = 1;
}
kernel void pointer_outside_and_back(global int *a, int n) {
    global int *from_one = a - 1, *end = a + n;
    from_one[I + 1] = end[I - n] + 1;
}
kernel void neighbouring_bytes(global uchar *a) { a[I] = I; }
kernel void written_then_read(global int *a, global int *fresh) {
    fresh[I] = I;
    SYNC;
    a[I] = fresh[I ^ 1];
}
kernel void partly_written_values(global int *a) {
    int4 vector;
    Record record, copy;
    vector.x = I;
    record.key = vector.x;
    copy = record;
    a[I] = copy.key;
}
kernel void own_components(global int4 *a) {
    if (L % 4 == 0)
        a[I / 4].x = I;
    else if (L % 4 == 1)
        a[I / 4].y += 1;
    else if (L % 4 == 2)
        a[I / 4].zw += 1;
}
kernel void clamped_pixel(global int *a, read_only image2d_t picture) {
    const sampler_t clamped = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST | CLK_NORMALIZED_COORDS_FALSE;
    a[I] = read_imagei(picture, clamped, (int2)(I, -1)).x;
}
kernel void last_group_sums(global int *a, global int *b) {
    local int is_last;
    a[I] = I;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    SYNC;
    if (L == 0)
        is_last = atomic_inc(b) == 1;
    SYNC;
    if (is_last)
        b[1 + L] = a[L] + a[64 + L];
}
kernel void valid_pointer_from_memory(global ulong *pointers) { ((global int *)pointers[0])[I] = 7; }
