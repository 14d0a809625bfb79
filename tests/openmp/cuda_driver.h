/* Stands in for a vendor's library: it fills device memory in a stream, slowly and without waiting. */
#include "device.h"

#include <dlfcn.h>

enum { WORDS = 1 << 16, FILLS = 200 };

static inline void *driver_function(const char *name) {
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    CHECK(function);
    return function;
}

static inline void fill_in_stream(int *on_device, int value, void *stream) {
    int (*fill)(int *, unsigned, size_t, void *) = driver_function("cuMemsetD32Async");
    for (int left = FILLS - 1; left >= 0; left--) CHECK(fill(on_device, value + left, WORDS, stream) == 0);
}
