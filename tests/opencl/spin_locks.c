/* OpenCL promises no progress between work-items, but programs with spin locks finish on other
 * runtimes. With an argument, only that lock is tried. */
#include "support.h"

enum { N = 256 };

#define GUARDED "*count += 1; mem_fence(CLK_GLOBAL_MEM_FENCE);"
#define KERNEL "kernel void k(volatile global int *lock, volatile global int *count) {"

static const char *const locks[][2] = {
    {"a lock bit beside a version",
     KERNEL "int v; do v = *lock & ~1; while (atomic_cmpxchg(lock, v, v | 1) != v);"
     GUARDED "atomic_inc(lock); }"},
    {"the same with C11 atomics",
     "kernel void k(global atomic_int *lock, global int *count) { int v = 0;"
     "while (!atomic_compare_exchange_weak_explicit(lock, &v, v | 1, memory_order_acquire,"
     "       memory_order_relaxed, memory_scope_device)) v &= ~1;"
     "*count += 1; atomic_fetch_add_explicit(lock, 1, memory_order_release, memory_scope_device); }"},
    {"a semaphore",
     KERNEL "while (atomic_inc(lock) != 0) atomic_dec(lock);" GUARDED "atomic_dec(lock); }"},
    {"a plain lock in a function that stays a call",
     "__attribute__((noinline, cold)) void take(volatile global int *lock) {"
     "    while (atomic_cmpxchg(lock, 0, 1)); }"
     KERNEL "take(lock);" GUARDED "atomic_xchg(lock, 0); }"},
};

int main(int argc, char **argv)
{
    watchdog();
    open_device();
    for (size_t i = 0; i < COUNT(locks); i++) {
        if (argc > 1 && i != (size_t)atoi(argv[1]))
            continue;
        /* With hundreds of work-items running at once, the semaphore's count never falls to zero. */
        if (strstr(locks[i][0], "semaphore") && INFO(cl_device_type, clGetDeviceInfo, device, CL_DEVICE_TYPE) != CL_DEVICE_TYPE_CPU)
            continue;
        cl_int zero = 0, total;
        cl_kernel kernel = build_kernel(locks[i][1], "-cl-std=CL3.0");
        cl_mem lock = new_buffer(sizeof zero, &zero), count = new_buffer(sizeof zero, &zero);
        SET_ARG(kernel, 0, lock);
        SET_ARG(kernel, 1, count);
        alarm(2 * PROMPTLY);
        launch(kernel, N, 64);
        step = locks[i][0];
        clFinish(queue);
        read_buffer(count, sizeof total, &total);
        CHECK(total == N, "%s: counted %d, not %d", locks[i][0], total, N);
    }
    return 0;
}
