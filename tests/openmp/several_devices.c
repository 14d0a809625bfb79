/* With GANTRY_CPU_DEVICES=3, each device has its own number, memory and variables. */
#include "device.h"

enum { DEVICES = 3, COUNT = 1000 };

int number = -1;
#pragma omp declare target(number)

int main(void) {
    CHECK(omp_get_num_devices() == DEVICES);
    int data[COUNT] = {0};
#pragma omp parallel for
    for (int device = 0; device < DEVICES; device++) {
#pragma omp target enter data device(device) map(to : data)
#pragma omp target device(device)
        {
            number = omp_get_device_num();
            for (int i = 0; i < COUNT; i++) data[i] += number + i;
        }
    }
    CHECK(number == -1 && data[1] == 0);
    for (int device = 0; device < DEVICES; device++) {
#pragma omp target update device(device) from(number, data)
        CHECK(number == device && data[COUNT - 1] == device + COUNT - 1);
    }

#ifdef __clang__ /* libgomp itself refuses a copy between two devices. */
    int *first = omp_target_alloc(sizeof data, 0), *last = omp_target_alloc(sizeof data, DEVICES - 1), copied;
    CHECK(!omp_target_memcpy(first, data, sizeof data, 0, 0, 0, omp_get_initial_device()));
    CHECK(!omp_target_memcpy(last, first, sizeof data, 0, 0, DEVICES - 1, 0));
#pragma omp target device(DEVICES - 1) is_device_ptr(last) map(from : copied)
    copied = last[5];
    CHECK(copied == data[5]);
#endif
    return 0;
}
