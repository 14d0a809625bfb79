/* Shared by the OpenCL API tests; include it first. It adds to the cases' header. */
#ifndef SUPPORT_H
#define SUPPORT_H

#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include "../cases/check.h"
#include <math.h>
#include <stdint.h>

/* The answer to a clGet*Info query of a fixed size: INFO(cl_uint, clGetDeviceInfo, device, NAME). */
#define INFO(type, query, ...)                                               \
    ({                                                                       \
        type answer_;                                                        \
        size_t size_ = 0;                                                    \
        CL(query(__VA_ARGS__, sizeof answer_, &answer_, &size_));            \
        CHECK(size_ == sizeof answer_, "%s has size %zu", #__VA_ARGS__, size_); \
        answer_;                                                             \
    })

/* The answer to a query for a string, in memory that is never freed. */
#define INFO_TEXT(query, ...)                                     \
    ({                                                            \
        size_t size_ = 0;                                         \
        CL(query(__VA_ARGS__, 0, NULL, &size_));                  \
        char *text_ = malloc(size_);                              \
        CL(query(__VA_ARGS__, size_, text_, NULL));               \
        CHECK(strlen(text_) + 1 == size_, "%s has a wrong size", #__VA_ARGS__); \
        text_;                                                    \
    })

#define EQUAL(got, want)                                                          \
    ({                                                                            \
        long long got_ = (long long)(got), want_ = (long long)(want);             \
        CHECK(got_ == want_, "line %d: %s is %lld, not %lld", __LINE__, #got, got_, want_); \
    })

#define CONTAINS(text, part)                                                      \
    ({                                                                            \
        const char *whole_ = (text);                                              \
        CHECK(strstr(whole_, part), "line %d: no \"%s\" in \"%s\"", __LINE__, part, whole_); \
    })

/* A creating call that must fail with this code and return NULL. */
#define REFUSED(want, call) \
    (CHECK((call) == NULL, "%s made an object", #call), expect_status(#call, err, want))

/* The words of a SPIR-V instruction. */
#define OP(code, ...) (code) | (1 + COUNT(((cl_uint[]){__VA_ARGS__}))) << 16, __VA_ARGS__
#define BARE_OP(code) (code) | 1 << 16

/* Only for a feature that a GPU lacks, or a right that the system withholds. */
enum { SKIPPED = 77 };
#define SKIP(why) (puts(why), exit(SKIPPED))

/* A seeded number below bound; the sequence is the same in every run. */
static inline size_t random_below(size_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % bound;
}

static inline void random_bytes(void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)data)[i] = random_below(256);
}

static inline cl_command_queue new_queue(cl_device_id on, cl_command_queue_properties bits)
{
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, bits, 0};
    return NEW(clCreateCommandQueueWithProperties(context, on, properties, &err));
}

static inline int has_extension(const char *name)
{
    return strstr(INFO_TEXT(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS), name) != NULL;
}

#endif
