/* For the tests of the cpu device in a process with limits and policies of its own. */
#include "../opencl/support.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define MIB (1ul << 20)

/* Limits cannot be lifted, and the runtime reads some only once. A skip is passed on. */
#define IN_CHILD(call)                                                            \
    ({                                                                            \
        pid_t child_ = fork_child();                                              \
        if (!child_) {                                                            \
            call;                                                                 \
            exit(0);                                                              \
        }                                                                         \
        siginfo_t end_;                                                           \
        waitid(P_PID, child_, &end_, WEXITED | WNOWAIT);                          \
        if (end_.si_code == CLD_EXITED && end_.si_status == SKIPPED)              \
            exit(SKIPPED);                                                        \
        expect_exit(child_, 0, #call);                                            \
    })

static inline void expect_kernel_runs(int value)
{
    char source[80];
    snprintf(source, sizeof source, "kernel void k(global int *out) { *out = %d; }", value);
    cl_kernel kernel = build_kernel(source, NULL);
    EQUAL(run_for_int(kernel), value);
    CL(clReleaseKernel(kernel));
}

static inline void set_limit(int resource, size_t most)
{
    CHECK(!setrlimit(resource, &(struct rlimit){most, most}), "cannot set limit %d", resource);
}

/* Leaves the process this much more address space than it has now. */
static inline void leave_room(size_t bytes)
{
    size_t pages;
    FILE *usage = fopen("/proc/self/statm", "r");
    CHECK(usage && fscanf(usage, "%zu", &pages) == 1, "cannot read the address space's size");
    fclose(usage);
    set_limit(RLIMIT_AS, pages * getpagesize() + bytes);
}

/* Enters new namespaces. A user namespace gives the right to, where the user lacks it. */
static inline void enter_namespaces(int kinds)
{
    char user[32], group[32];
    snprintf(user, sizeof user, "0 %u 1", getuid());
    snprintf(group, sizeof group, "0 %u 1", getgid());
    if (unshare(kinds) == 0)
        return;
    if (unshare(CLONE_NEWUSER | kinds) != 0)
        SKIP("this system lets the test make no namespace");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", user);
    write_file("/proc/self/gid_map", group);
}

/* Makes a system call fail with `error` if it has all of `bits` in the numbered argument. This holds
 * for the calling thread, and for those that it starts later. */
static inline void forbid(int call, int argument, unsigned bits, int error)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + 8 * argument),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter),
          "cannot install a filter");
}
