/* An OpenACC `declare` variable, updated in the order of an async queue. gcc leaves out the
 * directive for that, which -DDIRECTIVE uses. Nor does it attach the pointer that -DPOINTER adds. */
#include "../device.h"
#include <openacc.h>

int total = 1;
#pragma acc declare copyin(total)

#ifdef POINTER
int *digits;
#pragma acc declare create(digits)
#endif

#pragma acc routine seq
__attribute__((noinline)) static void append(int digit) { total = 10 * total + digit; }

int main(void) {
    int probe[1] = {0};
#pragma acc serial copyin(probe)
    *(volatile int *)probe = 1;
    CHECK(acc_get_property(0, acc_get_device_type(), acc_property_memory) > 0);
    puts(probe[0] ? "shared memory" : "own memory");

    for (int digit = 2; digit <= 4; digit++) {
#pragma acc serial async(1)
        append(digit);
    }
#ifdef DIRECTIVE
#pragma acc update self(total) async(1)
#else
    acc_update_self_async(&total, sizeof total, 1);
#endif
#pragma acc wait
    CHECK(total == 1234);

#ifdef POINTER
    digits = (int[]){0, 0};
#pragma acc enter data copyin(digits[0 : 2])
#pragma acc serial
    digits[1] = total;
#pragma acc exit data copyout(digits[0 : 2])
    CHECK(digits[1] == 1234);
#endif
    return 0;
}
