/* A region with a private array of 32 MB. With an argument, a thread with a large stack starts it. */
#include "memory.h"
#include <pthread.h>

enum { N = 4 << 20 };

static void *run(void *unused) {
    double total = 0;
#pragma omp target map(tofrom : total)
    {
        volatile double work[N];
        for (int i = 0; i < N; i++)
            work[i] = 2;
        for (int i = 0; i < N; i++)
            total += work[i];
    }
    CHECK(total == 2.0 * N);
    return NULL;
}

int main(int count, char **words) {
    device_shares_memory();
    if (count == 1)
        return run(NULL) != NULL;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 20);
    CHECK(pthread_create(&thread, &attributes, run, NULL) == 0);
    return pthread_join(thread, NULL);
}
