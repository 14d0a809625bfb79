// Code that uses the device at exit, and was registered before the device's first use.
#include "memory.h"

static int steps[1];

static void step() {
#pragma omp target map(steps)
    steps[0] += !omp_is_initial_device();
}

static struct Results {
    ~Results() {
        step();
#pragma omp target exit data map(from : steps)
        CHECK(steps[0] == 3);
    }
} results;

int main() {
    atexit(step);
    device_shares_memory();
#pragma omp target enter data map(to : steps)
    step();
    return 0;
}
