/* A target region runs in the default floating-point mode, as on a GPU, whichever thread runs it.
 * The program's mode does not reach it, and its own does not outlast it. */
#include "../../openmp/device.h"
#include <fenv.h>

int main(void) {
    fesetround(FE_TOWARDZERO);
    feenableexcept(FE_DIVBYZERO);
    for (int round = 0; round < 20; round++) {
        float sum, quotient;
        int on_host;
#pragma omp target map(from : sum, quotient, on_host)
        {
            volatile float one = 1, zero = 0, results[2] = {one + 0x1.8p-24f, one / zero};
            sum = results[0], quotient = results[1];
            on_host = omp_is_initial_device();
            fesetround(FE_DOWNWARD);
        }
        CHECK(!on_host && sum == 0x1.000002p0f && quotient > 0x1p127f);
        CHECK(fegetround() == FE_TOWARDZERO && fegetexcept() == FE_DIVBYZERO);
    }
    return 0;
}
