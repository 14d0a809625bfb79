// A divergent loop of dependent loads, with a return in its middle.
// cpu: 524288
// gpu: 33554432
// global: N
// args: in:u32[N] in:u32[4096] out:u32[N] int=4096
kernel void run(global const uint *keys, global const uint *table, global int *found, int count) {
    uint key = keys[get_global_id(0)];
    int low = 0, high = count - 1;
    while (low <= high) {
        int middle = (low + high) / 2;
        if (table[middle] >> 26 == key >> 26) {
            found[get_global_id(0)] = middle;
            return;
        }
        if (table[middle] < key) low = middle + 1;
        else high = middle - 1;
    }
    found[get_global_id(0)] = -low;
}
