/* Each work-item takes a number under a lock, with acquire and release, so there is no race.
 * The numbers are private, differ from each other, and must survive a barrier. */
#include "support.h"

enum { N = 16 };

static const char *source =
    "kernel void k(global atomic_int *lock, global int *next, global int *out) {\n"
    "    while (atomic_exchange_explicit(lock, 1, memory_order_acquire, memory_scope_device));\n"
    "    int mine = *next;\n"
    "    *next = mine + 1;\n"
    "    atomic_store_explicit(lock, 0, memory_order_release, memory_scope_device);\n"
    "#if WAIT\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "#endif\n"
    "    out[get_global_id(0)] = mine;\n"
    "}\n";

static void try(const char *options)
{
    cl_int got[N] = {0}, seen[N] = {0};
    cl_kernel kernel = build_kernel(source, options);
    cl_mem lock = new_buffer(4, got), next = new_buffer(4, got), out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, lock);
    SET_ARG(kernel, 1, next);
    SET_ARG(kernel, 2, out);
    launch(kernel, N, N);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < N; i++)
        CHECK(got[i] >= 0 && got[i] < N && !seen[got[i]]++,
              "%s: work-item %d has number %d, which another has too", options, i, got[i]);
}

int main(void)
{
    watchdog();
    open_device();
    try("-cl-std=CL3.0 -DWAIT=0");
    try("-cl-std=CL3.0 -DWAIT=1");
    return 0;
}
