/* The whole life of a program works on a small stack, of a thread or of a coroutine, also with a
 * kernel whose private data is larger than that stack. And the program's thread-local variables,
 * which glibc takes out of every thread's stack, leave room for kernels on the runtime's threads. */
#include "guest.h"
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 24 << 10, GUARD_BYTES = 1 << 20, THREAD_LOCAL_BYTES = (8 << 20) - (24 << 10) };

static _Thread_local volatile char large[THREAD_LOCAL_BYTES];

static void whole_life(void)
{
    large[0] = 1;
    open_device();
    cl_kernel kernel = build_kernel(
        "kernel void k(global int *out) {\n"
        "    volatile int table[4000], other[4000], third[4000];\n"
        "    table[*out] = 3, other[*out] = 4, third[*out] = 5;\n"
        "    *out = table[0] + other[0] + third[0];\n"
        "}\n", NULL);
    /* A kernel that has proved short is offered to the calling thread. */
    for (int i = 0; i < 10; i++)
        EQUAL(run_for_int(kernel), 12);
}

static void *thread_main(void *unused)
{
    whole_life();
    return NULL;
}

static void on_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_LOCAL_BYTES + STACK_BYTES);
    pthread_attr_setguardsize(&attributes, GUARD_BYTES);
    CHECK(!pthread_create(&thread, &attributes, thread_main, NULL), "cannot start a thread");
    pthread_join(thread, NULL);
}

static void in_coroutine(void)
{
    static ucontext_t caller, coroutine;
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE), "cannot make a stack");
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = guard + GUARD_BYTES, .ss_size = STACK_BYTES};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, whole_life, 0);
    swapcontext(&caller, &coroutine);
}

int main(void)
{
    watchdog();
    char *scratch = enter_scratch();
    IN_CHILD(on_thread());
    IN_CHILD(in_coroutine());
    remove_scratch(scratch);
    return 0;
}
