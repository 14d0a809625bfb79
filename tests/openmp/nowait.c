/* `target nowait` regions overlap with the host and with each other, and end before the program does. */
#include "device.h"

#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static atomic_int arrived, ended;

static int meet(atomic_int *count, int all) {
    time_t start = time(NULL);
    for (++*count; *count < all && time(NULL) < start + 10;) usleep(100);
    return *count >= all;
}
#pragma omp declare target(meet)

static void check_that_all_have_ended(void) {
    if (ended != 2) _exit(3);
}

int main(void) {
    atexit(check_that_all_have_ended);
    check_that_regions_run_on_a_device();
    /* The cpu device reaches the host's memory through a pointer. */
    atomic_int *count = &arrived;
    int met[2] = {0};
    for (int *each = met; each < met + 2; each++) {
#pragma omp target nowait is_device_ptr(count) map(from : each[0 : 1])
        *each = meet(count, 3);
    }
    CHECK(meet(count, 3));
#pragma omp taskwait
    CHECK(met[0] && met[1]);

    int late = 0, status;
#pragma omp target nowait map(late)
    usleep(50000), late = 42;
    pid_t child = fork();
    alarm(30);
#pragma omp taskwait
    if (!child) _exit(late);
    CHECK(wait(&status) == child && status == 42 << 8);

    count = &ended;
    for (int region = 0; region < 2; region++) {
#pragma omp target nowait is_device_ptr(count) depend(inout : ended)
        usleep(50000), ++*count;
    }
    return 0;
}
