/* The kernels of a large program may get their code one by one, from any thread and in any order. */
#include "support.h"

#define KERNELS 24
#define THREADS 4

static cl_program program;

static cl_program build_all(const char *prelude, const char *value, const char *options)
{
    static char source[1 << 14];
    char *end = source + sprintf(source, "%s\n", prelude);
    for (int i = 0; i < KERNELS; i++)
        end += sprintf(end, "kernel void k%d(global int *out) { int i = %d; *out = %s; }\n", i, i, value);
    return build(source, options);
}

static cl_kernel kernel_number(int number)
{
    char name[16];
    snprintf(name, sizeof name, "k%d", number);
    return NEW(clCreateKernel(program, name, &err));
}

static void *run_all_from(void *first)
{
    for (int i = 0; i < KERNELS; i++) {
        int number = ((intptr_t)first + 7 * i) % KERNELS;
        cl_kernel kernel = kernel_number(number);
        EQUAL(run_for_int(kernel), 100 * number + 10 * (number % 3 + 1));
        CL(clReleaseKernel(kernel));
    }
    return NULL;
}

int main(void)
{
    watchdog();
    open_device();
    const char *helper = "constant int tens[] = {10, 20, 30};"
                         "__attribute__((noinline)) int value(int i) { return 100 * i + tens[i % 3]; }";
    program = build_all(helper, "value(i + *out)", "");
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_all_from, (void *)(i / 2));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    /* All at once, after one alone. */
    program = build_all(helper, "value(i + *out)", "-DAGAIN");
    kernel_number(5);
    cl_kernel kernels[KERNELS];
    CL(clCreateKernelsInProgram(program, KERNELS, kernels, NULL));
    for (int i = 0; i < KERNELS; i++)
        EQUAL(run_for_int(kernels[i]), 100 * i + 10 * (i % 3 + 1));

    /* They share the program's variables, where the device has those. */
    if (INFO(size_t, clGetDeviceInfo, device, CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE) > 0) {
        program = build_all("global int total;", "total += i", "-cl-std=CL3.0");
        EQUAL(run_for_int(kernel_number(3)), 3);
        EQUAL(run_for_int(kernel_number(9)), 12);
    }
    return 0;
}
