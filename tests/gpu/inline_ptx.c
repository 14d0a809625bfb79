/* Inline PTX gives results in every class of register. Run it from the top folder. */
#include "gpu.h"

enum { NVIDIA = 0x10de, RESULTS = 5 };

int main(void) {
    open_gpu_and_cpu();
    if (device_number(CL_DEVICE_VENDOR_ID) != NVIDIA) {
        puts("this machine has no NVIDIA GPU");
        return SKIPPED;
    }
    cl_kernel kernel = build_kernel("#include \"tests/gpu/ptx/assembly.cl\"", NULL);
    cl_int got[RESULTS] = {0};
    cl_mem out = new_buffer(sizeof got, got), sum = new_buffer(sizeof(float), &(float){2});
    cl_ulong all_ones = -1;
    SET_ARG(kernel, 0, out);
    SET_ARG(kernel, 1, sum);
    SET_ARG(kernel, 2, all_ones);
    launch(kernel, 1, 1);
    read_buffer(out, sizeof got, got);
    for (int i = 0; i < RESULTS; i++)
        CHECK(got[i] == 1, "statement %d gave a wrong result", i);
    return 0;
}
