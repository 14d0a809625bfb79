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

static void *keep_busy(void *unused) {
    for (int count = 0; !stop;) {
#pragma omp target map(count)
        count++;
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
    pthread_t thread;
    /* A child would find libgomp's own lock taken. */
#ifndef __clang__
    stop = 1;
#endif
    CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
    for (int round = 0; round < 10; round++) {
        int status;
        if (fork() == 0) {
            alarm(30);
            add(data, 10);
            CHECK(data[0] == 0);
            fetch_and_check(data, 11);
            add(data, 100);
            exit(data[N - 1] == 111 ? 42 : 1);
        }
        CHECK(wait(&status) > 0 && status == 42 << 8);
    }
    stop = 1;
    pthread_join(thread, NULL);
    fetch_and_check(data, 1);
    return 0;
}
