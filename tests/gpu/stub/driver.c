/* A stand-in for NVIDIA's driver that describes one GPU and runs nothing. Variables named STUB_*
 * choose its answers. `run` adds the functions that only have to succeed. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { KERNEL_EXEC_TIMEOUT = 17, MAJOR = 75, MINOR = 76, STREAM_WRITES_64 = 122 };

static int setting(const char *name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

int cuInit(unsigned flags) { return setting("STUB_INIT", 0); }
int cuDriverGetVersion(int *version) { return *version = setting("STUB_VERSION", 12040), 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGetName(char *name, int size, int device) { return snprintf(name, size, "Stub"), 0; }
int cuDeviceTotalMem_v2(uint64_t *bytes, int device) { return *bytes = 1 << 30, 0; }
int cuFuncGetAttribute(int *value, int attribute, void *function) { return *value = 256, 0; }
int cuMemHostAlloc(void **address, size_t size, unsigned flags) { return *address = calloc(1, size), 0; }
int cuLinkComplete(void *linker, const char **cubin, size_t *size) { return *cubin = "", *size = 1, 0; }
int cuLaunchKernelEx(void *shape, void *function, void *parameters, void *extra) { return setting("STUB_LAUNCH", 0); }

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    int capability = setting("STUB_CAPABILITY", 86);
    *value = attribute == KERNEL_EXEC_TIMEOUT ? setting("STUB_TIME_LIMIT", 0)
           : attribute == STREAM_WRITES_64    ? setting("STUB_STREAM_WRITES", 1)
           : attribute == MAJOR               ? capability / 10
           : attribute == MINOR               ? capability % 10
                                              : 1024;
    return 0;
}

int cuStreamWriteValue64_v2(void *stream, uint64_t *address, uint64_t value, unsigned flags)
{
    puts("the stream writes a word");
    *address = value;
    return 0;
}
