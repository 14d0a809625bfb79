// The tests name these lines by number.
typedef struct { int id; float half_of_it; } Pair;

int scaled(int value, int factor) {
    int product = value * factor;
    return product;
}

kernel void reverse(global int *data, int scale) {
    local int tile[4];
    int i = get_global_id(0), l = get_local_id(0);
    Pair pair = {i, i / 2.0f};
    int4 steps = (int4)(0, 1, 2, 3) + i;
    tile[l] = scaled(i, scale);
    barrier(CLK_LOCAL_MEM_FENCE);
    int other = tile[3 - l];
    data[i] = other + pair.id + steps.w;
}

kernel void wild(global int *data, int scale) {
    printf("reached %d\n", scale);
    *(global int *)(long)scale = 7;
}

kernel void forever(global volatile int *data, int scale) {
    printf("waiting\n");
    while (data[1] >= 0) {}
}

kernel void busy(global int *data, int scale) {
    uint x = get_global_id(0);
    for (int round = 0; round < 2000000 * scale; round++)
        x = x * x + round;
    data[get_global_id(0)] = x;
}

// More calls than are written at once.
kernel void count(global int *data, int scale) {
    for (int n = 0; get_global_id(0) == 0 && n < 1500; n++)
        printf("%d\n", n);
}
