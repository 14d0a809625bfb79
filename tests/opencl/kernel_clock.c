/* Each clock advances while a work-item works, and the device's also from one launch to the next. */
#include "support.h"

enum { CLOCK_CAPABILITIES = 0x1076, ALL_SCOPES = 7, ITEMS = 64 };

static const char *source =
    "#define READ(out) (out)[0] = clock_read_device(); (out)[1] = clock_read_work_group(); \\\n"
    "                  (out)[2] = as_ulong(clock_read_hilo_sub_group());\n"
    "kernel void k(global ulong *out, volatile global uint *counter, int turns) {\n"
    "    out += 6 * get_global_id(0);\n"
    "    READ(out)\n"
    "    for (int i = 0; i < turns; i++) atomic_inc(counter);\n"
    "    READ(out + 3)\n"
    "}\n";

int main(void)
{
    watchdog();
    open_device();
    if (!has_extension("cl_khr_kernel_clock")) {
        EXPECT(CL_INVALID_VALUE, clGetDeviceInfo(device, CLOCK_CAPABILITIES, 0, NULL, NULL));
        SKIP("the device has no clock that all its work-items share");
    }
    EQUAL(INFO(cl_bitfield, clGetDeviceInfo, device, CLOCK_CAPABILITIES), ALL_SCOPES);
    cl_kernel kernel = build_kernel(source, NULL);
    cl_ulong ticks[ITEMS][2][3] = {0}, end_of_last_launch = 0;
    cl_int turns = scaled(10000, 10);
    cl_mem out = new_buffer(sizeof ticks, ticks), counter = new_buffer(sizeof turns, &turns);
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, counter);
    SET_ARG(kernel, 2, turns);
    for (int round = 0; round < 2; round++) {
        launch(kernel, ITEMS, ITEMS / 4);
        read_buffer(out, sizeof ticks, ticks);
        cl_ulong end = 0;
        for (int i = 0; i < ITEMS; i++) {
            for (int scope = 0; scope < 3; scope++)
                CHECK(ticks[i][0][scope] < ticks[i][1][scope], "clock %d of work-item %d did not advance", scope, i);
            CHECK(ticks[i][0][0] >= end_of_last_launch, "work-item %d began before the last launch ended", i);
            end = ticks[i][1][0] > end ? ticks[i][1][0] : end;
        }
        end_of_last_launch = end;
    }
    return 0;
}
