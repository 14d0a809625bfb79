// C++ ways to a `declare target` variable. -DCONSTRUCTOR, -DPOINTER or -DVIRTUAL adds one that a
// second copy of the program could not follow.
#include "memory.h"
#include <iostream>

#pragma omp declare target
#ifdef CONSTRUCTOR
int calls = atoi("30");
#else
int calls = 30;
#endif

struct Counter {
    virtual void count() { calls++; }
};

__attribute__((noinline)) void count() {
    try {
        if (calls > 0)
            throw 1;
    } catch (int step) {
        calls += step;
    }
}
#pragma omp end declare target

// It must run once, although the program may be loaded twice.
static struct Banner {
    Banner() { std::cout << "constructed" << std::endl; }
} banner;

int main() {
    device_shares_memory();
#if defined(POINTER)
    void (*volatile chosen)() = count;
    void (*callback)() = chosen;
#pragma omp target firstprivate(callback)
    callback();
#elif defined(VIRTUAL)
    Counter *volatile chosen = new Counter, *counter = chosen;
#pragma omp target map(counter[ : 1])
    counter->count();
#else
#pragma omp target
    count();
#endif
#pragma omp target update from(calls)
    CHECK(calls == 31);
    return 0;
}
