/* The arithmetic, rotations, shuffles and block accesses of sub-groups, and the arithmetic of
 * work-groups. The kernels check their results against plain loops. */
#include "support.h"

#define MOST_ITEMS 2500

/* Each work-item stores the line of its first wrong result. */
#define START                                                                                     \
    "#define WANT(holds) wrong = (holds) || wrong ? wrong : __LINE__\n"                           \
    "#define VALUE(item) ((uint)(item) * 2654435761u >> 9)\n"                                     \
    "#define IDS uint lane = get_sub_group_local_id(), size = get_sub_group_size(), wrong = 0, "  \
    "item = get_local_linear_id(), first = item - lane, most = get_max_sub_group_size()\n"

static cl_int wrong[MOST_ITEMS];

static void expect_right(cl_kernel kernel, size_t width, size_t height)
{
    size_t group[2] = {width, height};
    memset(wrong, -1, sizeof wrong);
    cl_mem out = new_buffer(sizeof wrong, wrong);
    SET_ARG(kernel, 0, out);
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, group, group, 0, NULL, NULL));
    read_buffer(out, sizeof wrong, wrong);
    for (size_t item = 0; item < width * height; item++)
        CHECK(!wrong[item], "work-item %zu of %zux%zu fails line %d", item, width, height, wrong[item]);
}

static size_t sub_group_size(cl_kernel kernel)
{
    return INFO(size_t, clGetKernelSubGroupInfo, kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                sizeof(size_t), &(size_t){64});
}

static void active_work_items_combine_values(void)
{
    cl_kernel kernel = build_kernel(
        START "kernel void k(global int *out) {\n"
        "    IDS, x = VALUE(item), sum = 0, before = 1, odd = 0, cluster = 0, lowest = UINT_MAX;\n"
        "    for (uint other = 0; other < size; other++) {\n"
        "        uint y = VALUE(first + other);\n"
        "        if (y % 3 == 0) continue;\n"
        "        sum += y, odd ^= y & 1, before *= other < lane ? y : 1, lowest = other <= lane ? min(lowest, y) : lowest;\n"
        "        cluster |= other / 4 == lane / 4 ? y : 0;\n"
        "    }\n"
        "    if (x % 3 != 0) {\n"
        "        WANT(sub_group_non_uniform_reduce_add(x) == sum);\n"
        "        WANT(sub_group_non_uniform_reduce_add((uchar)x) == (uchar)sum);\n"
        "        WANT(sub_group_non_uniform_scan_exclusive_mul(x) == before);\n"
        "        WANT(sub_group_non_uniform_scan_inclusive_min((float)x) == lowest);\n"
        "        WANT(sub_group_non_uniform_scan_inclusive_max(-(long)x << 20) == -(long)lowest << 20);\n"
        "        WANT(sub_group_non_uniform_reduce_logical_xor(x & 1 ? 6 : 0) == odd);\n"
        "        WANT(most < 4 || sub_group_clustered_reduce_or(x, 4) == cluster);\n"
        "    }\n"
        "    out[item] = wrong;\n"
        "}\n", "-cl-std=CL3.0");
    expect_right(kernel, 100, 1);
    expect_right(kernel, 13, 5);
}

static void lanes_rotate_and_shift(void)
{
    cl_kernel kernel = build_kernel(
        START "kernel void k(global int *out) {\n"
        "    IDS, gap = VALUE(item) % most;\n"
        "    WANT(sub_group_rotate(item, 3) == first + (lane + 3) % most);\n"
        "    WANT(sub_group_rotate((float)item, -1) == first + (lane + most - 1) % most);\n"
        "    WANT(most < 4 || sub_group_clustered_rotate((long)item, 7, 4) == item / 4 * 4 + (item + 7) % 4);\n"
        "    WANT(intel_sub_group_shuffle((int3)(0, 1, item), gap).z == first + gap);\n"
        "    WANT(intel_sub_group_shuffle_xor((short2)item, most - 1).y == (item ^ (most - 1)));\n"
        "    WANT(intel_sub_group_shuffle_down(lane, most + lane, gap) == lane + gap);\n"
        "    WANT(intel_sub_group_shuffle_up((ulong)lane, (ulong)most + lane, gap) == most + lane - gap);\n"
        "    WANT(intel_sub_group_scan_exclusive_add((uchar)1) == lane);\n"
        "    out[item] = wrong;\n"
        "}\n", "-cl-std=CL3.0");
    expect_right(kernel, 2 * sub_group_size(kernel), 1);
    expect_right(kernel, 2, sub_group_size(kernel));
}

static void blocks_of_memory(void)
{
    cl_kernel kernel = build_kernel(
        START "kernel void k(global int *out, global uint *data) {\n"
        "    IDS;\n"
        "    local ushort shared[256];\n"
        "    global uint *own = data + 4 * first;\n"
        "    uint4 places = 4 * first + lane + (uint4)(0, 1, 2, 3) * most;\n"
        "    WANT(all(intel_sub_group_block_read4(own) == places));\n"
        "    WANT(intel_sub_group_block_read_ul((global ulong *)own) >> 32 == 4 * first + 2 * lane + 1);\n"
        "    intel_sub_group_block_write_us2(shared + 2 * first, (ushort2)(item, 1000 + item));\n"
        "    sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n"
        "    WANT(shared[2 * first + most + lane] == 1000 + item);\n"
        "    intel_sub_group_block_write4(own, 3 * places);\n"
        "    out[item] = wrong;\n"
        "}\n", "-cl-std=CL3.0");
    cl_uint data[512];
    size_t items = 2 * sub_group_size(kernel);
    for (size_t i = 0; i < COUNT(data); i++)
        data[i] = i;
    cl_mem buffer = new_buffer(sizeof data, data);
    SET_ARG(kernel, 1, buffer);
    expect_right(kernel, items, 1);
    read_buffer(buffer, sizeof data, data);
    for (size_t i = 0; i < COUNT(data); i++)
        EQUAL(data[i], i < 4 * items ? 3 * i : i);
}

/* The images are 3 by 3 words, so every block reaches over an edge. */
static void blocks_of_images(void)
{
    cl_kernel kernel = build_kernel(
        START "#define PIXEL(x, y) (0x01010101u * (3 * clamp((int)(y), 0, 2) + clamp((int)(x), 0, 2)) + 0x30201000)\n"
        "kernel void k(global int *out, read_only image2d_t from, write_only image2d_t to) {\n"
        "    IDS;\n"
        "    uint2 rows = intel_sub_group_block_read2(from, (int2)(-4, 2));\n"
        "    WANT(rows.x == PIXEL(lane - 1, 2) && rows.y == rows.x);\n"
        "    WANT(intel_sub_group_block_read(from, (int2)(1, -1)) == (PIXEL(lane, 0) >> 8 | PIXEL(lane + 1, 0) << 24));\n"
        "    WANT(intel_sub_group_block_read_uc(from, (int2)(0, 1)) == (uchar)(PIXEL(lane / 4, 1) >> lane % 4 * 8));\n"
        "    intel_sub_group_block_write4(to, (int2)(4, 1), (uint4)(10, 20, 30, 40) + lane);\n"
        "    out[item] = wrong;\n"
        "}\n", "-cl-std=CL3.0");
    cl_uint pixels[9], written[9] = {0};
    for (size_t i = 0; i < COUNT(pixels); i++)
        pixels[i] = 0x01010101 * i + 0x30201000;
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_mem from = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, 3, 3, 0, pixels, &err));
    cl_mem to = NEW(clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &format, 3, 3, 0, written, &err));
    SET_ARG(kernel, 1, from);
    SET_ARG(kernel, 2, to);
    size_t size = sub_group_size(kernel);
    expect_right(kernel, size, 1);
    CL(clEnqueueReadImage(queue, to, CL_TRUE, (size_t[3]){0}, (size_t[]){3, 3, 1}, 0, 0, written, 0, NULL, NULL));
    for (size_t i = 0; i < COUNT(written); i++) {
        size_t x = i % 3, y = i / 3;
        EQUAL(written[i], x > 0 && x <= size && y > 0 ? 10 * y + x - 1 : 0);
    }
}

static void work_groups_combine_values(void)
{
    cl_kernel kernel = build_kernel(
        START "kernel void k(global int *out) {\n"
        "    uint item = get_local_linear_id(), items = get_local_size(0) * get_local_size(1), wrong = 0;\n"
        "    uint x = VALUE(item), product = 1, mixed = 0, highest = 0;\n"
        "    for (uint other = 0; other < items; other++) {\n"
        "        uint y = VALUE(other);\n"
        "        product *= y | 1, mixed ^= other < item ? y : 0, highest = other <= item ? max(highest, y) : highest;\n"
        "    }\n"
        "    WANT(work_group_reduce_mul(x | 1) == product);\n"
        "    WANT(work_group_broadcast(x, 0, 0) == VALUE(0));\n"
        "    WANT(work_group_scan_exclusive_xor((ulong)x) == mixed);\n"
        "    WANT(work_group_scan_inclusive_max((float)x) == highest);\n"
        "    WANT(work_group_scan_exclusive_logical_and(item == 2 ? 0 : item + 1) == (item <= 2));\n"
        "    out[item] = wrong;\n"
        "}\n", "-cl-std=CL3.0");
    expect_right(kernel, 1, 1);
    expect_right(kernel, 19, 3);
    if (INFO(size_t, clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE) >= MOST_ITEMS)
        expect_right(kernel, MOST_ITEMS, 1);
}

int main(void)
{
    watchdog();
    open_device();
    active_work_items_combine_values();
    lanes_rotate_and_shift();
    blocks_of_memory();
    blocks_of_images();
    work_groups_combine_values();
    return 0;
}
