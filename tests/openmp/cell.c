/* One cell of the fault matrix, as an OpenMP program. Usage: cell NEXT
 * Device 0 is the victim. An exit handler runs regions on device 1, and then on the victim. */
#include "device.h"
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ITEMS = 64, OWN_STATUS = 7 };

#pragma omp declare target
int declared;
#pragma omp end declare target

static void work_on(int device, const char *label) {
    int sums[ITEMS] = {0}, probe[1] = {0};
#pragma omp target device(device) map(tofrom : sums) map(to : probe)
    for (int i = 0; i < ITEMS; i++)
        sums[i] += i + (*(volatile int *)probe = 1);
    for (int i = 0; i < ITEMS; i++) {
        if (sums[i] != i + 1)
            dprintf(STDOUT_FILENO, "WRONG result with no error\n");
    }
    dprintf(STDOUT_FILENO, "%s %s\n", label, probe[0] ? "on the host" : "right");
}

static void at_exit(void) {
    if (omp_get_num_devices() > 1)
        work_on(1, "sibling");
    if (!strstr(getenv("GANTRY_FAULT"), "block"))
        work_on(0, "handler");
}

static void *run_victim(void *unused) {
    /* Starts the OpenMP runtime first, so that its own exit handlers run after ours. */
    omp_get_num_devices();
    atexit(at_exit);
    work_on(0, "victim");
    usleep(100000); /* lets a late fault arrive */
    work_on(0, "again");
    return NULL;
}

int main(int count, char **arguments) {
    const char *next = arguments[1];
    pthread_t thread;
    if (strcmp(next, "exit_other") == 0) {
        struct timespec limit;
        clock_gettime(CLOCK_REALTIME, &limit);
        limit.tv_sec += strstr(getenv("GANTRY_FAULT"), "block") ? 2 : 60;
        pthread_create(&thread, NULL, run_victim, NULL);
        pthread_timedjoin_np(thread, NULL, &limit);
        return OWN_STATUS;
    }
    run_victim(NULL);
    return OWN_STATUS;
}
