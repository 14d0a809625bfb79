/* For the programs that look at what the simulated AMD GPU has done. */
#include "../../../gpu/gpu.h"
#include <dlfcn.h>

/* One of the counters of src/counters.rs. */
static inline uint64_t counted(const char *name)
{
    uint64_t (*count)(const char *) = dlsym(RTLD_DEFAULT, "gantry_sim_count");
    CHECK(count, "this is not the simulated GPU");
    return count(name);
}

/* By how much a counter rises while `work` runs. */
#define RISE(name, work) ({ uint64_t before_ = counted(name); work; counted(name) - before_; })

static inline void *new_shared_memory(size_t size)
{
    void *memory = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, size, 0);
    CHECK(memory, "there is no shared memory");
    return memset(memory, 0, size);
}

/* Runs the case that the command line names. */
#define RUN_CASE(name) if (!strcmp(words[1], #name)) return name(), 0
