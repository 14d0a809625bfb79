/* The system's unchanged clFFT agrees with a double-precision transform. */
#include "support.h"
#include <clFFT.h>
#include <complex.h>

static void reference_transform(double complex *x, size_t n)
{
    for (size_t i = 1, j = 0; i < n; i++) {
        size_t bit = n >> 1;
        for (; j & bit; bit >>= 1)
            j ^= bit;
        j ^= bit;
        if (i < j) {
            double complex swapped = x[i];
            x[i] = x[j];
            x[j] = swapped;
        }
    }
    double complex *roots = malloc(n / 2 * sizeof *roots);
    for (size_t half = 1; half < n; half *= 2) {
        for (size_t k = 0; k < half; k++)
            roots[k] = cexp(-I * M_PI * k / half);
        for (size_t start = 0; start < n; start += 2 * half)
            for (size_t k = 0; k < half; k++) {
                double complex even = x[start + k], odd = x[start + k + half] * roots[k];
                x[start + k] = even + odd;
                x[start + k + half] = even - odd;
            }
    }
    free(roots);
}

static void check_length(size_t n)
{
    float complex *data = malloc(n * sizeof *data);
    double complex *want = malloc(n * sizeof *want);
    for (size_t i = 0; i < n; i++) {
        float real = random_below(2001) / 1000.0f - 1, imaginary = random_below(2001) / 1000.0f - 1;
        want[i] = data[i] = real + I * imaginary;
    }
    cl_mem buffer = new_buffer(n * sizeof *data, data);
    clfftPlanHandle plan;
    CL(clfftCreateDefaultPlan(&plan, context, CLFFT_1D, &n));
    CL(clfftBakePlan(plan, 1, &queue, NULL, NULL));
    CL(clfftEnqueueTransform(plan, CLFFT_FORWARD, 1, &queue, 0, NULL, NULL, &buffer, NULL, NULL));
    read_buffer(buffer, n * sizeof *data, data);
    CL(clfftDestroyPlan(&plan));
    CL(clReleaseMemObject(buffer));

    reference_transform(want, n);
    double error = 0, norm = 0;
    for (size_t i = 0; i < n; i++) {
        error += creal((data[i] - want[i]) * conj(data[i] - want[i]));
        norm += creal(want[i] * conj(want[i]));
    }
    printf("N = %zu: relative error %.2g\n", n, sqrt(error / norm));
    CHECK(sqrt(error / norm) < 1e-5, "the relative error at N = %zu is %g", n, sqrt(error / norm));
    free(data);
    free(want);
}

int main(void)
{
    watchdog();
    alarm(4 * TIME_LIMIT);
    open_device();
    clfftSetupData setup;
    CL(clfftInitSetupData(&setup));
    CL(clfftSetup(&setup));
    check_length(8192);
    check_length(scaled(4194304, 1024));
    CL(clfftTeardown());
    return 0;
}
