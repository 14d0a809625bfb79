/* What must hold whether or not the device shares the host's memory. */
#include "device.h"

enum { COUNT = 1000 };

int offsets[4] = {1, 2, 3, 4};
#pragma omp declare target(offsets)

int main(void) {
    int data[COUNT], sum = 0, number = -1;
    offsets[2] = 30;
#pragma omp target update to(offsets)
#pragma omp target teams distribute parallel for map(from : data) reduction(+ : sum)
    for (int i = 0; i < COUNT; i++) sum += data[i] = offsets[i % 4];
    CHECK(data[COUNT - 2] == 30 && sum == 37 * COUNT / 4);

#pragma omp target map(from : number)
    number = omp_get_device_num();
    CHECK(number == 0 && omp_get_initial_device() > 0);

    int *on_device;
#pragma omp target data map(to : data)
    {
#pragma omp target map(from : on_device)
        on_device = data;
        CHECK(omp_target_is_present(data, 0) && omp_get_mapped_ptr(data, 0) == on_device);
    }
    return 0;
}
