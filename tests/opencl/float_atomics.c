/* Atomic operations on each precision that the device reports, from many work-items at once. No update
 * is lost, denormals count, and a NaN loses to a number. */
#include "support.h"

enum { SINGLE_CAPABILITIES = 0x4231, DOUBLE_CAPABILITIES, HALF_CAPABILITIES, EVERYTHING = 0x70007 };
enum { GROUP = 64, ITEMS = 4 * GROUP, CELLS = 8 };

/* `update` runs on cells in global memory, in local memory, and in either through a generic pointer.
 * Neighbouring halves share a word. `report` stores what they hold, in units that make them whole. */
static const char *source =
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "#define RELAXED memory_order_relaxed, memory_scope_device\n"
    "#define UPDATE(cells, id)                                                     \\\n"
    "    atomic_fetch_add(cells, (T)1);                                            \\\n"
    "    atomic_fetch_sub_explicit(cells + 1, (T)2, RELAXED);                      \\\n"
    "    atomic_fetch_min_explicit(cells + 2, id % 3 ? (T)-id : (T)NAN, RELAXED);  \\\n"
    "    atomic_fetch_max(cells + 3, (T)id);                                       \\\n"
    "    atomic_fetch_add_explicit(cells + 4, id % 2 ? TINY : (T)0, RELAXED);      \\\n"
    "    atomic_fetch_add(cells + 6, atomic_exchange(cells + 5, (T)1));            \\\n"
    "    if (atomic_fetch_add_explicit(cells + 7, (T)1, RELAXED) == 9)             \\\n"
    "        atomic_fetch_add(cells + 6, (T)100);\n"
    "#define REPORT(cells, out) for (int i = 0; i < 8; i++) { \\\n"
    "    T value = atomic_load(cells + i);                    \\\n"
    "    (out)[i] = i == 4 ? AS_BITS(value) : (int)value; }\n"
    "__attribute__((noinline)) void update(A *cells, int id) { UPDATE(cells, id) }\n"
    "kernel void k(global A *all, global int *out) {\n"
    "    local A shared[16];\n"
    "    int id = get_global_id(0), own = get_local_id(0);\n"
    "    if (own < 16) atomic_store(shared + own, own % 8 == 3 ? (T)NAN : (T)0);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    UPDATE(all, id) UPDATE(shared, own)\n"
    "    update(all + 8, id);\n"
    "    update(shared + 8, own);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (id < 2) REPORT(shared + 8 * id, out + 16 + 8 * id)\n"
    "}\n"
    "kernel void report(global A *all, global int *out) { REPORT(all, out) REPORT(all + 8, out + 8) }\n";

static void check(const char *options)
{
    cl_program program = build(source, options);
    cl_int got[4][CELLS] = {0};
    cl_double zeros[2 * CELLS] = {0};
    cl_mem cells = new_buffer(sizeof zeros, zeros), out = new_buffer(sizeof got, got);
    for (int is_report = 0; is_report < 2; is_report++) {
        cl_kernel kernel = NEW(clCreateKernel(program, is_report ? "report" : "k", &err));
        SET_ARG(kernel, 0, cells);
        SET_ARG(kernel, 1, out);
        launch(kernel, is_report ? 1 : ITEMS, is_report ? 1 : GROUP);
    }
    read_buffer(out, sizeof got, got);
    for (int place = 0; place < 4; place++) {
        int n = place < 2 ? ITEMS : GROUP;
        int want[CELLS] = {n, -2 * n, -(n - 2), n - 1, n / 2, 1, n - 1 + 100, n};
        for (int cell = 0; cell < CELLS; cell++)
            CHECK(got[place][cell] == want[cell], "with %s, cell %d of place %d holds %d, not %d",
                  options, cell, place, got[place][cell], want[cell]);
    }
}

/* The ways in which programs write a sum with compare-and-swap. The compiler makes most of them additions. */
static const char *swapping_source =
    "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
    "typedef union { T number; BITS bits; } Both;\n"
    "#define WAYS(SPACE, cells) {                                                               \\\n"
    "    volatile SPACE BITS *p = (volatile SPACE BITS *)cells; Both old, new, seen;            \\\n"
    "    do { old.bits = p[0]; new.number = old.number + 1; }                                   \\\n"
    "    while (SWAP(p, old.bits, new.bits) != old.bits);                                       \\\n"
    "    tickets += old.number;                                                                 \\\n"
    "    seen.number = 77;                                                                      \\\n"
    "    do { old = seen; new.number = old.number - 2; seen.bits = SWAP(p + 1, old.bits, new.bits); } \\\n"
    "    while (seen.bits != old.bits);                                                         \\\n"
    "    tickets += new.number / 2;                                                             \\\n"
    "    do { old.bits = p[2]; new.number = TINY + old.number; }                                \\\n"
    "    while (SWAP(p + 2, old.bits, new.bits) != old.bits);                                   \\\n"
    "    old.number = 77; new.number = old.number + 1; SWAP(p + 3, old.bits, new.bits); }\n"
    "kernel void k(global T *all, global int *out) {\n"
    "    local T shared[4];\n"
    "    T tickets = 0;\n"
    "    if (get_local_id(0) < 4) shared[get_local_id(0)] = 0;\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    WAYS(global, all) WAYS(local, shared)\n"
    "    atomic_add(out + 8, (int)tickets);\n"
    "    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"
    "    int at = get_local_id(0);\n"
    "    if (at < 8) { Both cell = {at < 4 ? all[at] : shared[at - 4]}; out[at] = at % 4 == 2 ? (int)cell.bits : (int)cell.number; }\n"
    "}\n";

static void check_swapping(const char *options)
{
    cl_kernel kernel = build_kernel(swapping_source, options);
    cl_int got[9] = {0}, want[4] = {GROUP, -2 * GROUP, GROUP, 0};
    cl_double zeros[4] = {0};
    cl_mem cells = new_buffer(sizeof zeros, zeros), out = new_buffer(sizeof got, got);
    SET_ARG(kernel, 0, cells);
    SET_ARG(kernel, 1, out);
    launch(kernel, GROUP, GROUP);
    read_buffer(out, sizeof got, got);
    for (int cell = 0; cell < 8; cell++)
        CHECK(got[cell] == want[cell % 4], "with %s, cell %d holds %d, not %d", options, cell, got[cell], want[cell % 4]);
    /* In each space, the work-items see 0 to GROUP - 1 in the first cell, and leave -1 to -GROUP in the second. */
    EQUAL(got[8], -2 * GROUP);
}

int main(void)
{
    watchdog();
    open_device();
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, SINGLE_CAPABILITIES), EVERYTHING);
    check("-cl-std=CL3.0 -DT=float -DA=atomic_float -DAS_BITS=as_int -DTINY=as_float(1)");
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, HALF_CAPABILITIES), EVERYTHING);
    check("-cl-std=CL3.0 -DT=half -DA=atomic_half -DAS_BITS=as_short -DTINY=as_half((short)1)");
    int has_doubles = has_extension("cl_khr_fp64") && has_extension("cl_khr_int64_base_atomics");
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, DOUBLE_CAPABILITIES), has_doubles ? EVERYTHING : 0);
    check_swapping("-DT=float -DBITS=uint -DSWAP=atomic_cmpxchg -DTINY=as_float(1)");
    if (has_doubles) {
        check("-cl-std=CL3.0 -DT=double -DA=atomic_double -DAS_BITS=as_long -DTINY=as_double(1L)");
        check_swapping("-DT=double -DBITS=ulong -DSWAP=atom_cmpxchg -DTINY=as_double(1L)");
    }
    return 0;
}
