/* The sub-group queries agree with what a kernel sees, and a required size is given or refused. */
#include "support.h"

#define CL_DEVICE_SUB_GROUP_SIZES_INTEL 0x4108
#define CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL 0x410A

static cl_kernel kernel;
static char options[128] = "-cl-std=CL3.0";

static size_t query(cl_kernel_sub_group_info name, size_t count, const size_t *input)
{
    return INFO(size_t, clGetKernelSubGroupInfo, kernel, device, name, count * sizeof *input, input);
}

static void queries_agree_with_kernel(void)
{
    kernel = build_kernel(
        "kernel void k(global uint *out) {\n"
        "    uint members = sub_group_reduce_add(1);\n"
        "    if (get_sub_group_local_id() == 0)\n"
        "        atomic_add(&out[2], members);\n"
        "    out[0] = get_num_sub_groups();\n"
        "    out[1] = get_max_sub_group_size();\n"
        "    out[3] = sub_group_ballot_bit_count((uint4)(UINT_MAX));\n"
        "    out[4] = sub_group_ballot_find_msb((uint4)(UINT_MAX));\n"
        "}\n", options);
    for (int round = 0; round < 20; round++) {
        cl_uint seen[5] = {0};
        size_t group[2] = {1 + random_below(40), 1 + random_below(4)};
        cl_mem out = new_buffer(sizeof seen, seen);
        SET_ARG(kernel, 0, out);
        CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, group, group, 0, NULL, NULL));
        read_buffer(out, sizeof seen, seen);
        size_t count = query(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 2, group);
        EQUAL(seen[0], count);
        EQUAL(seen[1], query(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 2, group));
        EQUAL(seen[2], group[0] * group[1]);
        /* A ballot has a bit for each lane of the largest sub-group, even in a smaller one. */
        EQUAL(seen[3], seen[1]);
        EQUAL(seen[4], seen[1] - 1);
        size_t items = query(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 1, &count);
        EQUAL(query(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 1, &items), count);
    }
    size_t too_many = query(CL_KERNEL_MAX_NUM_SUB_GROUPS, 0, NULL) + 1;
    EQUAL(query(CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 1, &too_many), 0);
}

/* Each work-item stores the line of its first wrong result. */
static void lanes_exchange_values(void)
{
    kernel = build_kernel(
        "#define WANT(holds) wrong = (holds) || wrong ? wrong : __LINE__\n"
        "kernel void k(global int *out) {\n"
        "    local uint seen[256];\n"
        "    uint lane = get_sub_group_local_id(), size = get_sub_group_size(), last = size - 1, wrong = 0;\n"
        "    uint item = get_local_linear_id(), first = item - lane;\n"
        "    WANT(sub_group_shuffle(item, last - lane) == first + last - lane);\n"
        "    WANT(sub_group_shuffle((uint)get_local_size(0), lane) == get_local_size(0));\n"
        "    WANT(sub_group_broadcast((ulong)item << 33 | 1, last) == ((ulong)(first + last) << 33 | 1));\n"
        "    WANT(sub_group_scan_inclusive_add(lane) == lane * (lane + 1) / 2);\n"
        "    WANT(sub_group_reduce_max((float)lane) == last);\n"
        "    WANT(sub_group_any(lane == last));\n"
        "    WANT(!sub_group_all(lane != last));\n"
        "    uint4 thirds = sub_group_ballot(lane % 3 == 0);\n"
        "    WANT(sub_group_ballot_bit_count(thirds) == (size + 2) / 3);\n"
        "    WANT(sub_group_ballot_exclusive_scan(thirds) == (lane + 2) / 3);\n"
        "    WANT(sub_group_ballot_inclusive_scan(thirds) == lane / 3 + 1);\n"
        "    WANT(sub_group_ballot_find_msb(thirds) == last / 3 * 3);\n"
        "    WANT(!!sub_group_inverse_ballot(thirds) == (lane % 3 == 0));\n"
        "    WANT(((lane < 32 ? thirds.x : thirds.y) >> lane % 32 & 1) == (lane % 3 == 0));\n"
        "    WANT(sub_group_ballot_find_lsb(get_sub_group_ge_mask()) == lane);\n"
        "    WANT(sub_group_ballot_bit_extract(get_sub_group_eq_mask(), lane));\n"
        "    if (lane >= 2 * size / 3) {\n"
        "        WANT(sub_group_broadcast_first(lane) == 2 * size / 3);\n"
        "        WANT(!!sub_group_elect() == (lane == 2 * size / 3));\n"
        "    }\n"
        "    seen[item] = item;\n"
        "    sub_group_barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    WANT(seen[first + last - lane] == first + last - lane);\n"
        "    out[item] = wrong;\n"
        "}\n", options);
    for (int round = 0; round < 10; round++) {
        cl_int wrong[256];
        size_t group[2] = {1 + random_below(64), 1 + random_below(4)};
        memset(wrong, -1, sizeof wrong);
        cl_mem out = new_buffer(sizeof wrong, wrong);
        SET_ARG(kernel, 0, out);
        CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, group, group, 0, NULL, NULL));
        read_buffer(out, sizeof wrong, wrong);
        for (size_t item = 0; item < group[0] * group[1]; item++)
            CHECK(!wrong[item], "work-item %zu of %zux%zu fails line %d", item, group[0], group[1], wrong[item]);
    }
}

static cl_program requiring(size_t size, const char *value)
{
    char *source;
    CHECK(asprintf(&source, "__attribute__((intel_reqd_sub_group_size(%zu)))\n"
                            "kernel void k(global int *out) { *out = %s; }\n", size, value) > 0, "out of memory");
    return NEW(clCreateProgramWithSource(context, 1, (const char **)&source, NULL, &err));
}

static cl_int build_and_run(cl_program program)
{
    CL(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = NEW(clCreateKernel(program, "k", &err));
    return run_for_int(kernel);
}

static void required_size(void)
{
    size_t group = 64, own = query(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 1, &group), other = 2;
    EQUAL(build_and_run(requiring(own, "get_max_sub_group_size()")), own);

    cl_program program = requiring(other, "sub_group_reduce_add(1)");
    EXPECT(CL_BUILD_PROGRAM_FAILURE, clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    CONTAINS(INFO_TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG),
             "kernel 'k' requires sub-groups of 2");

    /* A kernel that cannot see its sub-groups has any size. */
    EQUAL(build_and_run(requiring(other, "7")), 7);
    EQUAL(query(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 1, &group), other);
    CONTAINS(INFO_TEXT(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES), "intel_reqd_sub_group_size(2)");
}

/* A kernel may require each size that the device lists. The usual one has been tried already. */
static void listed_sizes(void)
{
    size_t group = 64, sizes[8], bytes;
    CL(clGetDeviceInfo(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL, sizeof sizes, sizes, &bytes));
    size_t count = bytes / sizeof *sizes, widest = sizes[count - 1];
    kernel = build_kernel("kernel void k() {}", "");
    size_t usual = query(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 1, &group), listings = 0;
    EQUAL(query(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0, NULL), 0);
    for (size_t i = 0; i < count; i++) {
        listings += sizes[i] == usual;
        if (sizes[i] == usual)
            continue;
        sprintf(options, "-cl-std=CL3.0 -Dkernel=__attribute__((intel_reqd_sub_group_size(%zu)))__kernel", sizes[i]);
        queries_agree_with_kernel();
        lanes_exchange_values();
        EQUAL(query(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 1, &group), sizes[i]);
        EQUAL(query(CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0, NULL), sizes[i]);
    }
    EQUAL(listings, 1);

    sprintf(options, "-cl-std=CL3.0 -DWIDEST=%zu", widest);
    /* Each kernel of a program has its own size, also in a function that they share. */
    cl_program program = build(
        "int size(void) { return get_max_sub_group_size() + sub_group_reduce_add(100); }\n"
        "kernel void usual(global int *out) { *out = size(); }\n"
        "__attribute__((intel_reqd_sub_group_size(WIDEST))) kernel void wide(global int *out) { *out = size(); }\n",
        options);
    EQUAL(run_for_int(NEW(clCreateKernel(program, "usual", &err))), 100 + usual);
    kernel = NEW(clCreateKernel(program, "wide", &err));
    EQUAL(run_for_int(kernel), 100 + widest);

    /* A group size that is left open cuts no sub-group. */
    cl_int seen;
    cl_mem out = new_buffer(sizeof seen, &(cl_int){0});
    SET_ARG(kernel, 0, out);
    for (size_t items = widest; items <= 5 * widest; items += 2 * widest) {
        CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
        read_buffer(out, sizeof seen, &seen);
        EQUAL(seen, 101 * widest);
    }
}

int main(void)
{
    watchdog();
    open_device();
    queries_agree_with_kernel();
    lanes_exchange_values();
    required_size();
    listed_sizes();
    return 0;
}
