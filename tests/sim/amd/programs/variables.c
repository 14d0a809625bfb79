/* A program's variables lie in memory that the runtime has allocated. Each kind of copy reaches them. */
#include <omp.h>
#include <stdio.h>

int value;
#pragma omp declare target(value)

static void *place_on(int device)
{
    void *place;
#pragma omp target device(device) map(from : place)
    place = &value;
    return place;
}

int main(void)
{
    int last = omp_get_num_devices() - 1;
    value = 20;
#pragma omp target update device(0) to(value)
#pragma omp target device(0)
    value++;
    if (last > 0 && omp_target_memcpy(place_on(last), place_on(0), sizeof value, 0, 0, last, 0))
        return 1;
#pragma omp target device(last)
    value *= 2;
#pragma omp target update device(last) from(value)
    printf("%d on device %d\n", value, last);
    return value != 42;
}
