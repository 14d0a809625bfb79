/* The compiler is no child of the application, also where that inherits orphans as process 1 of a
 * container does. `wait` finds nothing, no SIGCHLD comes, and no zombie is left. */
#include "guest.h"

static volatile sig_atomic_t signals;

static void count_signal(int number) { signals++; }

static int has_children(int which) { return waitpid(-1, NULL, WNOHANG | which) != -1 || errno != ECHILD; }

static void build_as_reaper(void)
{
    signal(SIGCHLD, count_signal);
    setenv("GANTRY_CACHE_MIB", "0", 1);
    open_device();
    expect_kernel_runs(1);
    CHECK(!has_children(0), "the application has a child that it did not start");
    /* This needs an answer from every thread. */
    CHECK(setgid(getgid()) == 0, "setgid failed");

    /* The compiler exits when its socket closes. WNOWAIT leaves any zombie as it is. */
    closefrom(3);
    siginfo_t child;
    step = "waiting until the compiler is reaped";
    while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        usleep(1000);
    EQUAL(signals, 0);
    expect_kernel_runs(2);
}

static void as_subreaper(void)
{
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "cannot become a reaper");
    build_as_reaper();
}

static void as_process_1(void)
{
    enter_namespaces(CLONE_NEWPID);
    IN_CHILD((EQUAL(getpid(), 1), build_as_reaper()));
}

int main(void)
{
    watchdog();
    IN_CHILD(as_subreaper());
    IN_CHILD(as_process_1());
    return 0;
}
