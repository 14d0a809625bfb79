/* Kernels run where memory may not become executable after it was written, as under systemd's
 * MemoryDenyWriteExecute. That uses Linux's own switch from 6.3 on, and a filter before. */
#include "guest.h"
#include <sys/mman.h>

enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };

static void run_programs(void)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(page, 1, PROT_READ | PROT_EXEC) != 0, "the policy is not in force");
    open_device();
    cl_kernel counter = build_kernel(
        "global int n = 40; constant int steps[] = {1, 1};\n"
        "kernel void k(global int *out) { n += steps[n & 1]; *out = n; }", "-cl-std=CL3.0");
    EQUAL(run_for_int(counter), 41);
    /* Each takes the place of the one before. */
    for (int value = 1; value <= 3; value++)
        expect_kernel_runs(value);
    EQUAL(run_for_int(counter), 42);
}

static void under_filter(void)
{
    forbid(SYS_mprotect, 2, PROT_EXEC, EPERM);
    forbid(SYS_mmap, 2, PROT_WRITE | PROT_EXEC, EPERM);
    run_programs();
}

static void under_switch(void)
{
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        SKIP("the filter passed, but PR_SET_MDWE needs Linux 6.3");
    run_programs();
}

int main(void)
{
    watchdog();
    IN_CHILD(under_filter());
    IN_CHILD(under_switch());
    return 0;
}
