// Code that uses the device at exit, and was registered before the device's first use.
#include "device.h"

static int steps[1];

static void step() {
    check_that_regions_run_in_device_memory();
#pragma omp target map(steps)
    steps[0] += 1;
}

static void expect_steps(int count) {
#pragma omp target update from(steps)
    CHECK(steps[0] == count);
}

static struct Results {
    ~Results() {
        step();
        expect_steps(3);
    }
} results;

#ifndef __clang__ // It has unregistered its regions by then.
__attribute__((destructor)) static void last_step() {
    step();
    expect_steps(4);
}
#endif

int main() {
    atexit(step);
#pragma omp target enter data map(to : steps)
    step();
    return 0;
}
