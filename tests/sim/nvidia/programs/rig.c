/* Tests the stand-in itself, without Gantry. With no argument, it checks which calls wait and what
 * they count. With one, it makes that mistake, which must end the process. */
#include "../../../opencl/support.h"
#include <sys/mman.h>

typedef uint64_t Handle, Address;
typedef struct {
    unsigned blocks[3], threads[3], shared_bytes;
    Handle stream;
    void *attributes;
    unsigned attribute_count;
} Config;

int cuInit(unsigned), cuDevicePrimaryCtxRetain(Handle *, int), cuDeviceCanAccessPeer(int *, int, int);
int cuCtxPushCurrent_v2(Handle), cuCtxPopCurrent_v2(Handle *), cuCtxEnablePeerAccess(Handle, unsigned);
int cuCtxGetLimit(size_t *, int), cuCtxSetLimit(int, size_t), cuMemGetInfo_v2(size_t *, size_t *);
int cuMemAlloc_v2(Address *, size_t), cuMemFree_v2(Address);
int cuMemHostAlloc(void *, size_t, unsigned), cuMemFreeHost(void *);
int cuMemHostRegister_v2(void *, size_t, unsigned), cuMemHostUnregister(void *);
int cuMemHostGetDevicePointer_v2(Address *, void *, unsigned);
int cuMemcpyHtoDAsync_v2(Address, void *, size_t, Handle), cuMemcpyDtoHAsync_v2(void *, Address, size_t, Handle);
int cuMemcpyAsync(Address, Address, size_t, Handle), cuMemsetD8Async(Address, uint8_t, size_t, Handle);
int cuStreamCreate(Handle *, unsigned), cuStreamQuery(Handle), cuStreamSynchronize(Handle);
int cuLinkCreate_v2(unsigned, void *, void *, Handle *), cuLinkComplete(Handle, void **, size_t *);
int cuLinkAddData_v2(Handle, int, const char *, size_t, const char *, unsigned, void *, void *);
int cuModuleLoadData(Handle *, void *), cuModuleUnload(Handle), cuModuleGetFunction(Handle *, Handle, const char *);
int cuLibraryLoadData(Handle *, void *, void *, void *, unsigned, void *, void *, unsigned), cuLibraryUnload(Handle);
int cuLibraryGetKernel(Handle *, Handle, const char *), cuKernelGetAttribute(int *, int, Handle, int);
int cuLaunchKernelEx(Config *, Handle, void **, void **);
uint64_t gantry_sim_count(const char *);

enum { OUT_OF_MEMORY = 2, NOT_READY = 600, ALREADY_ENABLED = 704, ALREADY_REGISTERED = 712 };
enum { INPUT_PTX = 1, STACK_LIMIT = 0, LOCAL_BYTES = 3, SIZE = 2 << 20 };

static const char ptx[] =
    ".version 7.8\n"
    ".entry await(.param .u64 flag) {\n"
    "  .reg .u64 at; .reg .u32 value; .reg .pred is_clear;\n"
    "  ld.param.u64 at, [flag];\n"
    "again:\n"
    "  ld.volatile.global.u32 value, [at]; setp.eq.u32 is_clear, value, 0; @is_clear bra again;\n"
    "  ret;\n"
    "}\n"
    ".entry deep() { .local .b8 stack[4096]; ret; }\n"
    ".entry strange() { pmevent 1; ret; }\n";

static Handle contexts[2], stream, module, spare_module, await, deep;
static Address memory;
static void *image;
static char *pinned, pageable[SIZE], registered[SIZE];
static volatile int *flag;

static Handle function(const char *name)
{
    Handle found;
    CL(cuModuleGetFunction(&found, module, name));
    return found;
}

static void run(Handle kernel)
{
    Config config = {{1, 1, 1}, {1, 1, 1}, 0, stream};
    CL(cuLaunchKernelEx(&config, kernel, (void *[]){&flag}, NULL));
}

/* Keeps the stream busy until `flag` is set. */
static void occupy(void)
{
    *flag = 0;
    run(await);
}

static void link_image(void)
{
    Handle linker;
    CL(cuLinkCreate_v2(0, NULL, NULL, &linker));
    CL(cuLinkAddData_v2(linker, INPUT_PTX, ptx, sizeof ptx, "", 0, NULL, NULL));
    CL(cuLinkComplete(linker, &image, &(size_t){0}));
}

static void start(void)
{
    CL(cuInit(0));
    for (int i = 0; i < 2; i++)
        CL(cuDevicePrimaryCtxRetain(&contexts[i], i));
    CL(cuCtxPushCurrent_v2(contexts[0]));
    CL(cuStreamCreate(&stream, 1));
    CL(cuMemAlloc_v2(&memory, SIZE));
    CL(cuMemHostAlloc(&pinned, SIZE, 0));
    CL(cuMemHostAlloc(&flag, sizeof *flag, 0));
    CL(cuMemHostRegister_v2(registered, SIZE, 0));
    link_image();
    CL(cuModuleLoadData(&module, image));
    await = function("await");
    deep = function("deep");
}

static void load(void) { CL(cuModuleLoadData(&spare_module, image)); }
static void find(void) { function("deep"); }
static void unload(void) { CL(cuModuleUnload(spare_module)); }
static void set_limit(void) { CL(cuCtxSetLimit(STACK_LIMIT, 2048)); }
static void run_deep(void) { run(deep); }
static void free_memory(void) { CL(cuMemFree_v2(memory)); }
static void free_pinned(void) { CL(cuMemFreeHost(pinned)); }
static void unregister(void) { CL(cuMemHostUnregister(registered)); }
static void read_pageable(void) { CL(cuMemcpyDtoHAsync_v2(pageable, memory, 1, stream)); }
static void write_pageable(void) { CL(cuMemcpyHtoDAsync_v2(memory, pageable, SIZE, stream)); }
static void query(void) { cuStreamQuery(stream); }

static void overfill(void)
{
    for (int i = 0; i < 1000; i++)
        CL(cuMemsetD8Async(memory, 0, 1, stream));
}

static void *call_in_context(void *call)
{
    CL(cuCtxPushCurrent_v2(contexts[0]));
    ((void (*)(void))call)();
    return NULL;
}

/* Makes `call` on a new thread, where it must raise `counter` and then wait. */
static pthread_t start_waiting(void (*call)(void), const char *counter)
{
    uint64_t before = gantry_sim_count(counter);
    pthread_t thread;
    pthread_create(&thread, NULL, call_in_context, call);
    while (gantry_sim_count(counter) == before)
        usleep(100);
    usleep(5000);
    CHECK(pthread_tryjoin_np(thread, NULL) != 0, "a call that counts among %s did not wait", counter);
    return thread;
}

static void blocks(void (*call)(void), const char *counter)
{
    occupy();
    pthread_t caller = start_waiting(call, counter);
    EXPECT(NOT_READY, cuStreamQuery(stream));
    *flag = 1;
    pthread_join(caller, NULL);
    CL(cuStreamSynchronize(stream));
}

static void stalls(void (*call)(void))
{
    occupy();
    pthread_t caller = start_waiting(call, "stalls_behind_work");
    pthread_t bystander = start_waiting(query, "held_up_calls");
    *flag = 1;
    pthread_join(caller, NULL);
    pthread_join(bystander, NULL);
    CL(cuStreamSynchronize(stream));
}

static void other_calls_go_on(void)
{
    Handle library, kernel;
    int stack_bytes;
    occupy();
    link_image();
    CL(cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0));
    CL(cuLibraryGetKernel(&kernel, library, "deep"));
    CL(cuKernelGetAttribute(&stack_bytes, LOCAL_BYTES, kernel, 0));
    EQUAL(stack_bytes, 4096);
    CL(cuLibraryUnload(library));
    CL(cuMemAlloc_v2(&(Address){0}, 1));
    CL(cuMemHostAlloc(&(void *){0}, 1, 0));
    CL(cuMemHostRegister_v2(malloc(1), 1, 0));

    char byte = 7;
    CL(cuMemcpyHtoDAsync_v2(memory, &byte, 1, stream));
    byte = pinned[0] = 0;
    CL(cuMemcpyDtoHAsync_v2(pinned, memory, SIZE, stream));
    CL(cuMemcpyDtoHAsync_v2(registered, memory, SIZE, stream));
    EQUAL(pinned[0] + registered[0], 0);
    *flag = 1;
    CL(cuStreamSynchronize(stream));
    EQUAL(pinned[0] + registered[0], 14);
    CHECK(pinned[SIZE - 1] != 0, "fresh memory holds no poison");
    EQUAL(gantry_sim_count("pageable_bytes"), 1);
    EQUAL(gantry_sim_count("pinned_bytes"), SIZE);
    EQUAL(gantry_sim_count("registered_bytes"), SIZE);
}

static void memory_has_its_limits(void)
{
    size_t available, total;
    Address address;
    EQUAL(memory % SIZE, 0);
    EXPECT(ALREADY_REGISTERED, cuMemHostRegister_v2(registered + SIZE - 1, 2, 0));
    EXPECT(ALREADY_REGISTERED, cuMemHostRegister_v2(pinned, 1, 0));
    CL(cuMemHostGetDevicePointer_v2(&address, registered + 1, 0));
    EQUAL(address, registered + 1);
    CL(cuMemGetInfo_v2(&available, &total));
    EXPECT(OUT_OF_MEMORY, cuMemAlloc_v2(&address, available + 1));
    CL(cuMemAlloc_v2(&address, available));
    CL(cuMemFree_v2(address));
}

static void copy_through_peer(void)
{
    Address theirs;
    CL(cuCtxPushCurrent_v2(contexts[1]));
    CL(cuMemAlloc_v2(&theirs, 1));
    CL(cuCtxPopCurrent_v2(NULL));
    CL(cuMemsetD8Async(memory + 1, 9, 1, stream));
    CL(cuMemcpyAsync(theirs, memory + 1, 1, stream));
    CL(cuMemcpyAsync(memory, theirs, 1, stream));
    read_pageable();
    EQUAL(pageable[0], 9);
    EQUAL(gantry_sim_count("peer_copies"), 2);
}

static void check_everything(void)
{
    watchdog();
    other_calls_go_on();
    memory_has_its_limits();
    int has_peer;
    CL(cuDeviceCanAccessPeer(&has_peer, 0, 1));
    EQUAL(has_peer, 1);
    CL(cuCtxEnablePeerAccess(contexts[1], 0));
    EXPECT(ALREADY_ENABLED, cuCtxEnablePeerAccess(contexts[1], 0));
    copy_through_peer();

    blocks(read_pageable, "blocking_copies");
    blocks(write_pageable, "blocking_copies");
    blocks(overfill, "full_streams");
    void (*stalling[])(void) = {load, find, unload, set_limit, run_deep, free_memory, free_pinned, unregister};
    for (size_t i = 0; i < COUNT(stalling); i++)
        stalls(stalling[i]);
    size_t stack_bytes;
    CL(cuCtxGetLimit(&stack_bytes, STACK_LIMIT));
    EQUAL(stack_bytes, 4096);
}

static void make_mistake(const char *name)
{
    alarm(TIME_LIMIT);
    if (!strcmp(name, "no-context")) {
        CL(cuCtxPopCurrent_v2(NULL));
        query();
    } else if (!strcmp(name, "foreign-stream")) {
        CL(cuCtxPushCurrent_v2(contexts[1]));
        query();
    } else if (!strcmp(name, "foreign-function")) {
        CL(cuCtxPushCurrent_v2(contexts[1]));
        CL(cuStreamCreate(&stream, 1));
        run(deep);
    } else if (!strcmp(name, "overrun")) {
        CL(cuMemsetD8Async(memory + 1, 0, SIZE, stream));
    } else if (!strcmp(name, "free-under-copy")) {
        occupy();
        CL(cuMemcpyDtoHAsync_v2(registered, memory, 1, stream));
        unregister();
    } else if (!strcmp(name, "free-under-kernel")) {
        occupy();
        CL(cuMemFreeHost((void *)flag));
    } else if (!strcmp(name, "peer")) {
        copy_through_peer();
    } else if (!strcmp(name, "device-as-host")) {
        int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
        void *shadow = mmap((void *)memory, SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
        CL(cuMemcpyHtoDAsync_v2(memory + 1, shadow, 1, stream));
    } else if (!strcmp(name, "host-read")) {
        printf("%d\n", *(char *)memory);
    } else if (!strcmp(name, "instruction")) {
        run(function("strange"));
        CL(cuStreamSynchronize(stream));
    }
}

int main(int count, char **arguments)
{
    start();
    if (count > 1)
        make_mistake(arguments[1]);
    else
        check_everything();
    return 0;
}
