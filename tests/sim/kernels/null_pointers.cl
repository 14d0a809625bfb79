// A null pointer stays null between address spaces, though a GPU's own local null is not 0.
__attribute__((noinline)) uint is_null(uint *p) { return p == NULL; }
__attribute__((noinline)) uint is_local_null(local uint *p) { return !p; }

kernel void k(global uint *data) {
    local uint tile[4];
    uint x = data[get_global_id(0)], own = 0, bits = 0;
    local uint *zeroed[8] = {0};
    local uint *from_number = (local uint *)(size_t)(x >> 31 >> 1);
    local uint *choices[] = {tile, NULL, 0, zeroed[x % 8], from_number, to_local(&own)};
    for (int i = 0; i < 6; i++) {
        local uint *chosen = choices[(i + x) % 6];
        uint *wide = chosen;
        bits = bits << 4 | is_local_null(chosen) << 3 | is_null(wide) << 2 |
               is_local_null((local uint *)wide) << 1 | ((size_t)chosen == 0);
    }
    private uint *none = x % 2 ? &own : NULL;
    data[get_global_id(0)] = bits << 1 | is_null(none);
}
