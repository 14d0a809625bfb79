// `assemble` reads the machine code of these kernels.

kernel void argument_address(global ulong *out, local int *cells) { *out = (ulong)cells; }

kernel void variable_address(global ulong *out) {
    volatile local int cells[64];
    cells[0] = 7;
    *out = (ulong)cells;
}

// The call takes a generic pointer, to which a local NULL converts as NULL.
kernel void atomic_on_argument(global int *out, local atomic_int *count) {
    *out = atomic_fetch_add_explicit(count, *out, memory_order_relaxed, memory_scope_work_group);
}
