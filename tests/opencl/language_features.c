/* Each optional feature of OpenCL C that the device lists works in a kernel, and the macro of each
 * that it does not list is undefined. */
#include "support.h"

enum { GROUP = 32, GROUPS = 4, ITEMS = GROUP * GROUPS };

/* A body adds to *out from all work-items, in two launches; one is 1, but only at run time. */
static const struct {
    const char *macro, *declarations, *body;
    cl_int want;
} features[] = {
    {"__opencl_c_generic_address_space",
     "__attribute__((noinline)) int where(int *p) { return !!to_global(p) + 2 * !!to_local(p) + 4 * !!to_private(p); }",
     "local int shared; int own; atomic_add(out, where(out) + where(&shared) * 10 + where(&own) * 100);",
     2 * ITEMS * 421},
    {"__opencl_c_generic_address_space", "",
     "local int shared; local int *none = one ? NULL : &shared; int *wide = none; atomic_add(out, wide == NULL);",
     2 * ITEMS},
    {"__opencl_c_generic_address_space", "",
     "local int shared[2]; local int *all[] = {NULL, shared}; int *wide = all[one];"
     "atomic_add(out, all[one] != NULL && wide != NULL && (size_t)all[one] != 0);", 2 * ITEMS},
    {"__opencl_c_program_scope_global_variables", "global int calls = 5; global int *global tally = &calls;",
     "if (get_global_id(0) == 0) *out += ++*tally;", 6 + 7},
    {"__opencl_c_work_group_collective_functions", "",
     "atomic_add(out, work_group_scan_inclusive_add(one) + work_group_broadcast((int)get_local_id(0), 3));",
     2 * (GROUPS * GROUP * (GROUP + 1) / 2 + 3 * ITEMS)},
    {"__opencl_c_atomic_order_seq_cst", "",
     "global atomic_int *sum = (global atomic_int *)out; int seen = 0;"
     "while (!atomic_compare_exchange_weak_explicit(sum, &seen, seen + one, memory_order_seq_cst,"
     "                                              memory_order_seq_cst, memory_scope_device));",
     2 * ITEMS},
    {"cl_khr_subgroup_shuffle", "",
     "uint lane = get_sub_group_local_id(), mirror = get_sub_group_size() - 1 - lane;"
     "atomic_add(out, sub_group_shuffle(lane, mirror) == mirror);", 2 * ITEMS},
    {"cl_khr_subgroup_ballot", "",
     "atomic_add(out, sub_group_ballot_bit_count(sub_group_ballot(one)) == get_sub_group_size());", 2 * ITEMS},
    {"cl_khr_fp16", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n",
     "half big = 2048 * one; half sum = big + (half)one; atomic_add(out, sum == big);", 2 * ITEMS},
    {"__opencl_c_fp64", "", "atomic_add(out, 0x1p52 * one + one > 0x1p52);", 2 * ITEMS},
    {"cl_khr_int64_base_atomics", "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n",
     "local long sum; sum = 0; barrier(CLK_LOCAL_MEM_FENCE); atom_add(&sum, (long)one << 40);"
     "barrier(CLK_LOCAL_MEM_FENCE); atomic_add(out, sum >> 40);", 2 * ITEMS * GROUP},
    {"__opencl_c_pipes", "", "", 0},
    {"__opencl_c_device_enqueue", "", "", 0},
};

static int is_listed(const char *name)
{
    cl_name_version listed[64];
    size_t size;
    CL(clGetDeviceInfo(device, CL_DEVICE_OPENCL_C_FEATURES, sizeof listed, listed, &size));
    for (size_t i = 0; i < size / sizeof *listed; i++)
        if (!strcmp(listed[i].name, name))
            return 1;
    return has_extension(name);
}

int main(void)
{
    watchdog();
    open_device();
    for (size_t i = 0; i < COUNT(features); i++) {
        char *source;
        CHECK(asprintf(&source, "#ifdef %s\n%s\nkernel void k(global int *out, int one) { %s }\n"
                                "#else\nkernel void k(global int *out, int one) { *out = -1; }\n#endif\n",
                       features[i].macro, features[i].declarations, features[i].body) > 0, "out of memory");
        cl_kernel kernel = build_kernel(source, "-cl-std=CL3.0");
        cl_int one = 1, got = 0, want = is_listed(features[i].macro) ? features[i].want : -1;
        cl_mem out = new_buffer(sizeof got, &got);
        SET_ARG(kernel, 0, out);
        SET_ARG(kernel, 1, one);
        launch(kernel, ITEMS, GROUP);
        launch(kernel, ITEMS, GROUP);
        read_buffer(out, sizeof got, &got);
        CHECK(got == want, "%s gave %d, not %d", features[i].macro, got, want);
    }
    return 0;
}
