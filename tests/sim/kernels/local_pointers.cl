// Local pointers inside structs and arrays, where a GPU makes them narrower than the source says.
typedef struct {
    local uint *words;
    uint count;
    local uint *more;
    uint last;
} Span;

__attribute__((noinline)) uint sum(Span span) {
    uint total = span.last;
    for (uint i = 0; i < span.count; i++)
        total += span.words[i] ^ span.more[i];
    return total;
}

kernel void k(global uint *data) {
    local uint first[96], second[96];
    uint me = get_local_id(0), x = data[get_global_id(0)];
    first[me] = x;
    second[me] = x * x;
    barrier(CLK_LOCAL_MEM_FENCE);
    Span spans[2] = {{first, 3, second + 1, x}, {second, 5, first + 7, 9}};
    local uint *choices[3] = {first, second, NULL};
    local uint *chosen = choices[x % 3];
    data[get_global_id(0)] = sum(spans[x & 1]) + (chosen ? chosen[95 - me] : sizeof(Span));
}
