/* The table of descriptors is the program's. It may be started with a standard stream closed, as by
 * `2>&-`, and still write to it. It may also close every descriptor and open files of its own. */
#include "support.h"
#include <errno.h>
#include <fcntl.h>

enum { STREAMS = 3, OWN_FILES = 32 };

/* Each call needs the compiler, and stores an entry in the cache. */
static void build_and_run(int value)
{
    char source[80];
    snprintf(source, sizeof source, "kernel void k(global int *out) { *out = %d; }", value);
    CHECK(run_for_int(build_kernel(source, NULL)) == value, "a kernel gave a wrong result");
}

static atomic_int bytes_moved;

/* Also catches a file that is open only for a moment. */
static void *keep_using(void *descriptor)
{
    for (;; usleep(20))
        if (write((int)(size_t)descriptor, "text\n", 5) >= 0 || errno != EBADF)
            bytes_moved = 1;
    return NULL;
}

static void with_closed(int first, int last)
{
    int report = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STREAMS), found_open = -1;
    pthread_t writer;
    for (int descriptor = first; descriptor <= last; descriptor++)
        close(descriptor);
    pthread_create(&writer, NULL, keep_using, (void *)(size_t)last);
    open_device();
    for (int round = 0; round < 3; round++)
        build_and_run(100 * first + 10 * last + round);
    for (int descriptor = first; descriptor <= last; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            found_open = descriptor;
    /* The simulated GPUs open files too. */
    int was_written = bytes_moved && !getenv("GANTRY_SIM");
    pthread_cancel(writer);
    pthread_join(writer, NULL);
    dup2(report, STDERR_FILENO);
    CHECK(found_open < 0, "descriptor %d was closed, and is now open", found_open);
    CHECK(!was_written, "a write to closed descriptor %d reached a file", last);
}

/* A GPU's driver does not survive this, so it is for the cpu alone. */
static void after_closing_all(void)
{
    setenv("GANTRY_DEVICES", "cpu", 1);
    write_file("trace", "");
    setenv("GANTRY_TRACE", "trace", 1);
    open_device();
    build_and_run(1000);
    closefrom(STREAMS);
    for (int i = 0; i < OWN_FILES; i++)
        CHECK(open("own", O_RDWR | O_CREAT, 0600) == STREAMS + i, "cannot open a file");
    build_and_run(1001);
    for (int descriptor = STREAMS; descriptor < STREAMS + OWN_FILES; descriptor++)
        CHECK(lseek(descriptor, 0, SEEK_END) == 0, "descriptor %d was closed or written", descriptor);
}

int main(void)
{
    watchdog();
    char *scratch = enter_scratch();
    const int ranges[][2] = {{0, 0}, {1, 1}, {2, 2}, {0, 2}};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        pid_t child = fork_child();
        if (!child) {
            with_closed(ranges[i][0], ranges[i][1]);
            exit(0);
        }
        expect_exit(child, 0, "with closed streams");
    }
    pid_t child = fork_child();
    if (!child) {
        after_closing_all();
        exit(0);
    }
    expect_exit(child, 0, "after closing all descriptors");
    remove_scratch(scratch);
    return 0;
}
