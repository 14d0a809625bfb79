/* Built by gcc, and linked so that its `taskwait` leads to LLVM's runtime. */
#include "../device.h"

int main(void) {
    int value = 0;
#pragma omp target nowait map(value)
    for (volatile int i = 0; i < 1000000; i++) value = 1;
#pragma omp taskwait
    CHECK(value == 1);
    return 0;
}
