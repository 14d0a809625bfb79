/* On seeded random grids, every work-item runs once and sees the ids and sizes that it should. */
#include "support.h"

enum { FIELDS = 8, MAX_ITEMS = 48 * 48 * 48, GRIDS = 150 };

static const char *source =
    "kernel void k(global uint *out, global int *visits) {\n"
    "    size_t index = 0;\n"
    "    for (int d = 2; d >= 0; d--)\n"
    "        index = index * get_global_size(d) + get_global_id(d) - get_global_offset(d);\n"
    "    visits[index] += 1;\n"
    "    for (int d = 0; d < 3; d++)\n"
    "        vstore8((uint8)(get_global_id(d), get_local_id(d), get_group_id(d), get_local_size(d),\n"
    "                        get_num_groups(d), get_global_size(d), get_global_offset(d),\n"
    "                        get_work_dim()), index * 3 + d, out);\n"
    "}\n";

static cl_uint out[MAX_ITEMS][3][FIELDS];
static cl_int visits[MAX_ITEMS];

static void check_grid(cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local)
{
    for (size_t index = 0; index < global[0] * global[1] * global[2]; index++) {
        EQUAL(visits[index], 1);
        size_t rest = index;
        for (int d = 0; d < 3; rest /= global[d++]) {
            size_t id = rest % global[d], group = id / local[d];
            size_t left = global[d] - group * local[d];
            size_t want[FIELDS] = {id + offset[d], id % local[d], group, left < local[d] ? left : local[d],
                                   (global[d] + local[d] - 1) / local[d], global[d], offset[d], dimensions};
            for (int field = 0; field < FIELDS; field++)
                CHECK(out[index][d][field] == want[field], "item %zu, dimension %d, field %d is %u, not %zu",
                      index, d, field, out[index][d][field], want[field]);
        }
    }
}

static void run_grids(const char *options, int partial_groups)
{
    cl_kernel kernel = build_kernel(source, options);
    cl_mem out_buffer = new_buffer(sizeof out, out), visit_buffer = new_buffer(sizeof visits, visits);
    SET_ARG(kernel, 0, out_buffer);
    SET_ARG(kernel, 1, visit_buffer);
    for (int grid = 0; grid < GRIDS; grid++) {
        cl_uint dimensions = 1 + random_below(3);
        size_t offset[3] = {0}, global[3] = {1, 1, 1}, local[3] = {1, 1, 1};
        for (cl_uint d = 0; d < dimensions; d++) {
            offset[d] = random_below(100);
            local[d] = 1 + random_below(dimensions == 1 ? 200 : 6);
            global[d] = local[d] * (1 + random_below(8)) - (partial_groups ? random_below(local[d]) : 0);
        }
        size_t items = global[0] * global[1] * global[2];
        int runtime_chooses = random_below(3) == 0;
        cl_int zero = 0;
        CL(clEnqueueFillBuffer(queue, visit_buffer, &zero, sizeof zero, 0, items * sizeof zero, 0, NULL, NULL));
        CL(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global,
                                  runtime_chooses ? NULL : local, 0, NULL, NULL));
        read_buffer(out_buffer, items * sizeof *out, out);
        read_buffer(visit_buffer, items * sizeof *visits, visits);
        for (int d = 0; runtime_chooses && d < 3; d++) {
            local[d] = out[0][d][3];
            CHECK(partial_groups || global[d] % local[d] == 0, "the chosen groups are uneven");
        }
        check_grid(dimensions, offset, global, local);
    }

    cl_event nothing;
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){4, 0}, NULL, 0, NULL, &nothing));
    CL(clWaitForEvents(1, &nothing));
    EQUAL(INFO(cl_uint, clGetEventInfo, nothing, CL_EVENT_COMMAND_TYPE), CL_COMMAND_NDRANGE_KERNEL);
}

static void empty_local_argument(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *out, local int *none, local int *some)"
                                    "{ *some = 5; barrier(CLK_LOCAL_MEM_FENCE); *out = *some; }", NULL);
    CL(clSetKernelArg(kernel, 1, 0, NULL));
    CL(clSetKernelArg(kernel, 2, sizeof(cl_int), NULL));
    EQUAL(run_for_int(kernel), 5);
}

int main(void)
{
    watchdog();
    open_device();
    empty_local_argument();
    run_grids(NULL, 0);
    run_grids("-cl-std=CL3.0",
              INFO(cl_bool, clGetDeviceInfo, device, CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT));
    return 0;
}
