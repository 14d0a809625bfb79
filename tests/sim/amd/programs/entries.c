/* A launch gets the fastest of its kernel's entries that is right for it. Usage: entries CASE */
#include "sim.h"

enum { MOST_ITEMS = 1024, DEPTH = 2 };

/* Returns how many dispatches had private memory. */
static uint64_t multiply(cl_kernel kernel, size_t items)
{
    static double a[DEPTH][MOST_ITEMS * 8], b[DEPTH][MOST_ITEMS * 8], c[MOST_ITEMS][8][8];
    double *left = (double *)a, *right = (double *)b;
    for (size_t i = 0; i < DEPTH * items * 8; i++)
        left[i] = random_below(100), right[i] = random_below(100);
    cl_mem buffers[] = {new_buffer(sizeof a, a), new_buffer(sizeof b, b), new_buffer(sizeof c, c)};
    for (int i = 0; i < 3; i++)
        SET_ARG(kernel, i, buffers[i]);
    SET_ARG(kernel, 3, (cl_int){DEPTH});
    uint64_t spilled = RISE("scratch_dispatches", launch(kernel, items, items); read_buffer(buffers[2], sizeof c, c));
    for (size_t item = 0; item < items; item++)
        for (int cell = 0; cell < 64; cell++) {
            double sum = 0;
            for (size_t start = 8 * item; start < DEPTH * items * 8; start += items * 8)
                sum += left[start + cell / 8] * right[start + cell % 8];
            EQUAL(c[item][cell / 8][cell % 8], sum);
        }
    return spilled;
}

static void tile(void)
{
    cl_kernel kernel = build_kernel("#include \"tests/sim/amd/programs/tile.cl\"", "-I.");
    EQUAL(multiply(kernel, 256), 0);
    EQUAL(multiply(kernel, 257), 1);
    EQUAL(multiply(kernel, MOST_ITEMS), 1);
}

static void check_updates(const cl_int *cells)
{
    const cl_int wanted[] = {99, 0xfffff, -100, -99};
    for (size_t i = 0; i < COUNT(wanted); i++)
        EQUAL(cells[i], wanted[i]);
}

#define UPDATES                                        \
    "int x = get_global_id(0);"                        \
    "atomic_max(p, x), atomic_or(p + 1, 1 << x % 20);" \
    "atomic_dec(p + 2), atomic_min(p + 3, -x);"

/* The simulator stops on an atomic that PCIe cannot carry to the host's memory. */
static void atomics(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *p) {" UPDATES "}", "");
    cl_int cells[4] = {0};
    cl_mem buffer = new_buffer(sizeof cells, cells);
    SET_ARG(kernel, 0, buffer);
    EQUAL(RISE("compare_and_swaps", launch(kernel, 100, 0); read_buffer(buffer, sizeof cells, cells)), 0);
    check_updates(cells);

    cl_int *shared = new_shared_memory(2 * sizeof cells);
    CL(clSetKernelArgSVMPointer(kernel, 0, shared + 4));
    launch(kernel, 100, 0);
    CL(clFinish(queue));
    check_updates(shared + 4);

    kernel = build_kernel("kernel void k(global ulong *q) {"
                          "    global int *p = (global int *)*q;"
                          "    atomic_xor((global int *)(q + 1), 1);" UPDATES "}", "");
    buffer = new_buffer(2 * sizeof shared, (void *[]){shared, NULL});
    SET_ARG(kernel, 0, buffer);
    CL(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof shared, &shared));
    launch(kernel, 100, 0);
    CL(clFinish(queue));
    check_updates(shared);
}

/* Runs more rows of groups than gfx12 can number, and returns the last one's index. */
static cl_int last_row(void)
{
    cl_kernel kernel = build_kernel("kernel void k(global int *p) { atomic_max(p, get_group_id(1)); }", "");
    cl_int last = 0;
    cl_mem buffer = new_buffer(sizeof last, &last);
    SET_ARG(kernel, 0, buffer);
    CL(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){1, 70000}, (size_t[]){1, 1}, 0, NULL, NULL));
    read_buffer(buffer, sizeof last, &last);
    return last;
}

static void rows(void)
{
    EQUAL(last_row(), 69999);
}

static void waves(void)
{
    EQUAL(run_for_int(build_kernel("kernel void k(global int *p) { *p = get_max_sub_group_size(); }", "-cl-std=CL3.0")), 64);
}

int main(int count, char **words)
{
    watchdog();
    open_device();
    RUN_CASE(tile);
    RUN_CASE(atomics);
    RUN_CASE(rows);
    RUN_CASE(last_row); /* For a GPU that checks packets, and runs no code. */
    RUN_CASE(waves);
    FAIL("there is no such case");
}
