// Calls that stay calls, structs by value, and constant tables of pointers.
constant int primes[4] = {2, 3, 5, 7};
constant int squares[4] = {1, 4, 9, 16};
constant int *constant rows[2] = {primes, squares};

typedef struct {
    char tag;
    int values[5];
    long wide;
} Record;

__attribute__((noinline)) uint look_up(uint i) { return rows[i / 4 % 2][i % 4]; }

__attribute__((noinline)) uint where(uint dimension) {
    return get_global_id(dimension) + 3 * get_local_id(0) + 5 * get_group_id(0) + get_local_size(0);
}

__attribute__((noinline)) Record changed(Record record, uint i) {
    record.values[i % 5] += look_up(i);
    record.wide *= record.tag;
    return record;
}

kernel void k(global uint *data) {
    uint x = data[get_global_id(0)];
    Record before = {x, {1, 2, 3, 4, x}, (long)x << 20}, after = changed(before, x);
    uint kept = before.values[x % 5] * 7 + after.values[x % 5];
    data[get_global_id(0)] = kept + (after.wide >> 16) + where(0) + where(x % 5);
}
