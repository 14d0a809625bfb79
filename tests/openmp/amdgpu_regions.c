/* Regions for an AMD GPU, chosen by the argument. With none, it recurses and calls through
 * pointers, which needs a dynamic stack. The others make mistakes that must not go unseen. */
#include "device.h"
#include <string.h>

/* What the simulated GPU leaves in all that has not been written. */
enum { POISON = 0x7fbadbad };

#pragma omp declare target
__attribute__((noinline)) static int depth_sum(int depth) {
    volatile int frame[8] = {depth};
    return depth ? depth_sum(depth - 1) + frame[0] : 0;
}

__attribute__((noinline)) static int doubled(int x) { return 2 * x; }

static int (*volatile functions[])(int) = {depth_sum, doubled};
#pragma omp end declare target

static void recurse(int depth) {
    int results[2];
#pragma omp target teams distribute parallel for map(from : results)
    for (int i = 0; i < 2; i++)
        results[i] = functions[i](depth);
    CHECK(results[0] == depth * (depth + 1) / 2 && results[1] == 2 * depth);
}

static void allocate_on_the_device(void) {
    int sum = 0;
#pragma omp target parallel for reduction(+ : sum)
    for (int i = 0; i < 8; i++) {
        volatile int *cell = malloc(sizeof *cell);
        *cell = i;
        sum += *cell;
        free((void *)cell);
    }
    CHECK(sum == 28);
}

static void misbehave(int how) {
#pragma omp target
    {
        if (how == 0)
            __builtin_trap();
        if (how == 1)
            *(volatile int *)0x12345000 = 1;
#ifdef __AMDGCN__
        int word;
        if (how == 2)
            __asm__ volatile("s_sethalt 1");
        if (how == 3)
            __asm__ volatile("ds_read_b32 %0, %1" : "=v"(word) : "v"(0xfff0));
#endif
    }
}

static void expect_poison(void) {
    unsigned *memory = omp_target_alloc(4, omp_get_default_device()), seen[2] = {0};
#pragma omp target is_device_ptr(memory) map(tofrom : seen)
    {
        seen[0] = *memory;
#ifdef __AMDGCN__
        __asm__ volatile("v_mov_b32 %0, v100" : "=v"(seen[1]) : : "v100");
#endif
    }
    CHECK(seen[0] == POISON && seen[1] == POISON);
}

int main(int count, char **words) {
    if (count == 1) {
        check_that_regions_run_in_device_memory();
        recurse(40);
        allocate_on_the_device();
        return 0;
    }
    if (!strcmp(words[1], "poison"))
        expect_poison();
    const char *mistakes[] = {"trap", "wild-store", "unknown-instruction", "outside-local-memory"};
    for (int how = 0; how < 4; how++)
        if (!strcmp(words[1], mistakes[how]))
            misbehave(how);
    if (!strcmp(words[1], "deep-recursion"))
        recurse(500);
    if (!strcmp(words[1], "host-reads-device-memory"))
        return *(volatile int *)omp_target_alloc(4, omp_get_default_device()) * 0;
    return 0;
}
