/* A forked child goes on with the cpu device, and with its own copy of what its parent has mapped. */
#include "device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 1 << 20 };

static atomic_int stop;

static void add(int *data, int term) {
#pragma omp target teams distribute parallel for map(data[0 : N])
    for (int i = 0; i < N; i++) data[i] += term;
}

static void *run_deferred(void *unused) {
    int value = 0;
#pragma omp target nowait map(value)
    value = 5;
#pragma omp taskwait
    CHECK(value == 5);
    return NULL;
}

static void *keep_busy(void *unused) {
    for (int count = 0; !stop;) {
#pragma omp target map(count)
        count++;
    }
    return NULL;
}

/* glibc would give the stack of the parent's thread to the child's, with its variable still mapped. */
static void *map_a_local(void *has_mapped) {
    int local = has_mapped ? 1 : 2, seen = 0;
#pragma omp target data map(to : local)
    {
#pragma omp target map(to : local) map(from : seen)
        seen = local;
        CHECK(seen == local);
        if (has_mapped) *(atomic_int *)has_mapped = 1;
        while (has_mapped && !stop) usleep(1000);
    }
    return NULL;
}

static void fetch_and_check(int *data, int want) {
#pragma omp target exit data map(from : data[0 : N])
    for (int i = 0; i < N; i++) CHECK(data[i] == want);
}

int main(void) {
    check_that_regions_run_in_device_memory();
    int *data = calloc(N, sizeof *data);
#pragma omp target enter data map(to : data[0 : N])
    add(data, 1);
    run_deferred(NULL);
    pthread_t thread, mapper, children[2];
    atomic_int has_mapped = 0;
    CHECK(pthread_create(&mapper, NULL, map_a_local, &has_mapped) == 0);
    while (!has_mapped) usleep(1000);
    CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
    for (int round = 0; round < 10; round++) {
        int status;
        if (fork() == 0) {
            alarm(30);
            add(data, 10);
            CHECK(data[0] == 0);
            fetch_and_check(data, 11);
            add(data, 100);
            for (int i = 0; i < 2; i++) CHECK(pthread_create(&children[i], NULL, map_a_local, NULL) == 0);
            for (int i = 0; i < 2; i++) pthread_join(children[i], NULL);
            /* LLVM's runtime looks for its helpers for such a region, and when any thread ends. */
            run_deferred(NULL);
            CHECK(pthread_create(&thread, NULL, run_deferred, NULL) == 0 && pthread_join(thread, NULL) == 0);
            exit(data[N - 1] == 111 ? 42 : 1);
        }
        CHECK(wait(&status) > 0 && status == 42 << 8);
    }
    stop = 1;
    pthread_join(thread, NULL);
    pthread_join(mapper, NULL);
    fetch_and_check(data, 1);
    return 0;
}
