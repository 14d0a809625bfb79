/* A region with a mapping and a variable, which has to run on a device. */
#include "../openmp/device.h"

#pragma omp declare target
int total = 40;
#pragma omp end declare target

int main(void) {
    int values[2] = {1, 2};
#pragma omp target map(to : values)
    {
        total += values[1];
        values[0] = 9;
    }
    CHECK(total == 40 && values[0] == 1);
#pragma omp target update from(total)
    CHECK(total == 42);
    return 0;
}
