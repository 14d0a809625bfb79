/* The cpu device reports no more memory or compute units than the process may use. Programs size
 * their buffers by that answer. The cgroups are a mock in a private mount namespace. */
#include "guest.h"
#include <sys/mount.h>

#define TREE "/sys/fs/cgroup"

static void expect_device(size_t memory, cl_uint units)
{
    open_device();
    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE), memory);
    EQUAL(INFO(cl_ulong, clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE), memory / 2);
    EQUAL(INFO(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS), units);
}

static void mock_cgroups(const char *membership)
{
    char own[64];
    snprintf(own, sizeof own, "/proc/%d/cgroup", getpid());
    enter_namespaces(CLONE_NEWNS);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) || mount("mock", TREE, "tmpfs", 0, NULL))
        SKIP("this system lets the test mount nothing");
    write_file(TREE "/membership", membership);
    CHECK(!mount(TREE "/membership", own, NULL, MS_BIND, NULL), "cannot cover %s", own);
}

static void version_2(void)
{
    mock_cgroups("0::/job/step\n");
    mkdir(TREE "/job", 0755);
    mkdir(TREE "/job/step", 0755);
    write_file(TREE "/job/memory.max", "268435456\n");
    write_file(TREE "/job/cpu.max", "150000 100000\n");
    write_file(TREE "/job/step/memory.max", "max\n");
    expect_device(256 * MIB, 1);
}

static void version_1(void)
{
    mock_cgroups("2:memory:/job\n1:cpu,cpuacct:/\n0::/\n");
    mkdir(TREE "/memory", 0755);
    mkdir(TREE "/memory/job", 0755);
    mkdir(TREE "/cpu", 0755);
    write_file(TREE "/memory/job/memory.limit_in_bytes", "134217728\n");
    write_file(TREE "/cpu/cpu.cfs_quota_us", "50000\n");
    write_file(TREE "/cpu/cpu.cfs_period_us", "100000\n");
    expect_device(128 * MIB, 1);
}

/* There is room for the stack of only one thread. */
static void little_data(void)
{
    set_limit(RLIMIT_DATA, 48 * MIB);
    expect_device(48 * MIB, 1);
}

int main(void)
{
    watchdog();
    unsetenv("GANTRY_CPU_THREADS");
    IN_CHILD(little_data());
    IN_CHILD(version_2());
    IN_CHILD(version_1());
    return 0;
}
