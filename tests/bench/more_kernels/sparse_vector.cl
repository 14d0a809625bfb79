// A group of 32 shares each sparse row.
// cpu: 1048576
// gpu: 16777216
// global: N
// local: 32
// args: in:f32[N*2] in:u32[N*2] in:f32[4096] out:f32[N/32]
kernel void run(global const float *values, global const uint *columns, global const float *x, global float *y) {
    local float part[32];
    uint me = get_local_id(0), row = get_group_id(0), end = row * 64 + 33 + row % 32;
    float sum = 0;
    for (uint j = row * 64 + me; j < end; j += 32) sum += values[j] * x[columns[j] & 4095];
    part[me] = sum;
    for (uint reach = 16; reach; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach) part[me] += part[me + reach];
    }
    if (me == 0) y[row] = part[0];
}
