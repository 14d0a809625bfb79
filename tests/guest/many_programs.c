/* Live programs do not use up the process's mappings, of which Linux allows about 65,000. Each has
 * its own variables, also where it takes the place of a released one.
 * Usage: many_programs [COUNT] */
#include "guest.h"

static int mappings(void)
{
    int count = 0;
    FILE *list = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(list)) != EOF;)
        count += c == '\n';
    fclose(list);
    return count;
}

static cl_kernel new_counter(void)
{
    cl_kernel kernel = build_kernel("global int n; kernel void k(global int *out) { *out = ++n; }", "-cl-std=CL3.0");
    EQUAL(run_for_int(kernel), 1);
    return kernel;
}

int main(int argc, char **argv)
{
    int count = argc > 1 ? atoi(argv[1]) : 2000;
    cl_kernel *kernels = calloc(count, sizeof *kernels);
    watchdog();
    alarm(TIME_LIMIT + count / 100);
    open_device();
    new_counter();
    int most = mappings() + 50 + count / 50;
    for (int i = 0; i < count; i++)
        kernels[i] = new_counter();
    for (int i = 0; i < count; i += 2)
        CL(clReleaseKernel(kernels[i]));
    CHECK(mappings() < most, "the process has %d mappings", mappings());
    for (int i = 0; i < count; i += 2)
        kernels[i] = new_counter();
    CHECK(mappings() < most, "the process has %d mappings", mappings());
    for (int i = 0; i < count; i++)
        EQUAL(run_for_int(kernels[i]), 2);
    return 0;
}
