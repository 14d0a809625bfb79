/* A child can run regions although another thread of its parent was in a construct. The
 * program's own fork handlers may run regions, and wait for threads that do. */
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

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock(void) {
    pthread_mutex_lock(&mutex);
    check_that_regions_run_on_a_device();
}

static void unlock(void) {
    check_that_regions_run_on_a_device();
    pthread_mutex_unlock(&mutex);
}

static void *keep_locking(void *unused) {
    for (; !stop; usleep(100)) lock(), unlock();
    return NULL;
}

int main(void) {
    pthread_t thread, locker;
    CHECK(pthread_atfork(lock, unlock, unlock) == 0);
    check_that_regions_run_on_a_device();
    CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
    CHECK(pthread_create(&locker, NULL, keep_locking, NULL) == 0);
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
    return pthread_join(thread, NULL) | pthread_join(locker, NULL);
}
