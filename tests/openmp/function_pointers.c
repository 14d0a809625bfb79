/* A pointer to a `declare target indirect` function runs the device's version, on the device's
 * variables, however it reaches the region. */
#include "device.h"

int calls;
#pragma omp declare target to(calls)

void count(void) { calls += omp_is_initial_device() ? 1000 : 1; }
#pragma omp declare target to(count) indirect

typedef void (*callback)(void);

callback volatile chosen = count;
callback declared;
#pragma omp declare target to(declared)

static void expect_calls(int expected) {
#pragma omp target update from(calls)
    CHECK(calls == expected);
}

int main(void) {
    check_that_regions_run_in_device_memory();
    callback pointer = chosen;
#pragma omp target
    pointer();
    expect_calls(1);

#pragma omp target firstprivate(pointer)
    pointer();
    expect_calls(2);

    struct { char tag; callback steps[2]; } plan = {'p', {NULL, chosen}};
#pragma omp target map(tofrom : plan)
    {
        plan.steps[1]();
        plan.steps[0] = count;
    }
    CHECK(plan.steps[0] == count && plan.steps[1] == count);
    expect_calls(3);

#pragma omp target firstprivate(plan)
    plan.steps[0]();
    expect_calls(4);

    declared = chosen;
#pragma omp target update to(declared)
#pragma omp target
    declared();
    expect_calls(5);

    int device = omp_get_default_device();
    callback *stored = omp_target_alloc(sizeof *stored, device);
    CHECK(!omp_target_memcpy(stored, &pointer, sizeof pointer, 0, 0, device, omp_get_initial_device()));
#pragma omp target is_device_ptr(stored)
    (*stored)();
    expect_calls(6);

    /* Elements of nine bytes put a pointer at every offset in a word. */
    struct __attribute__((packed)) { char tag; callback step; } packed[8], back[8];
    for (int i = 0; i < 8; i++)
        packed[i].step = chosen;
#pragma omp target map(to : packed) map(from : back)
    for (int i = 0; i < 8; i++) {
        packed[i].step();
        back[i].step = count;
    }
    expect_calls(14);
    for (int i = 0; i < 8; i++)
        CHECK(back[i].step == count);
    return 0;
}
