/* A child can run regions although another thread of its parent was in a construct. */
#include "device.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int stop;

static void *keep_busy(void *unused) {
    while (!stop) check_that_regions_run_on_a_device();
    return NULL;
}

int main(void) {
    pthread_t thread;
    check_that_regions_run_on_a_device();
    CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
    for (int round = 0; round < 100; round++) {
        int status;
        if (fork() == 0) {
            alarm(30);
            check_that_regions_run_on_a_device();
            _exit(42);
        }
        CHECK(wait(&status) > 0 && status == 42 << 8);
    }
    stop = 1;
    return pthread_join(thread, NULL);
}
