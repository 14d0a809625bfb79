// Generic pointers, program-scope variables, atomics and work-group collectives.
global uint base = 77;
global uint *global indirect = &base;

__attribute__((noinline)) uint bump(uint *p) {
    *p += 3;
    return *p + (to_local(p) ? 1000 : to_private(p) ? 2000 : 3000);
}

kernel void k(global uint *data) {
    local uint tile[96];
    local atomic_uint total;
    local ulong wide;
    uint me = get_local_id(0), own = data[get_global_id(0)], x = own;
    tile[me] = x / 3;
    if (me == 0)
        atomic_init(&total, 0), wide = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint *choices[3] = {&own, &tile[me], &data[get_global_id(0)]};
    uint bumped = bump(choices[x % 3]) + (me == 0 ? bump(tile) : 0);
    atomic_fetch_add_explicit(&total, x, memory_order_acq_rel, memory_scope_work_group);
    atom_max(&wide, (ulong)x << 9);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint shared = atomic_load_explicit(&total, memory_order_relaxed, memory_scope_work_group) + (wide >> 12);
    data[get_global_id(0)] = bumped + own + *indirect + shared + work_group_scan_exclusive_add(x);
}
