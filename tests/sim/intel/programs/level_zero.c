/* Intel's Level Zero driver gets right results on the simulated GPU, from both kinds of command
 * list. No code of Gantry's runs. Usage: level_zero MODULE.spv */
#include "../../../opencl/support.h"

#include <level_zero/ze_api.h>

#define ZE(call) (step = #call, expect_status(#call, call, ZE_RESULT_SUCCESS))

enum { GROUP = 50, GROUPS = 7, ITEMS = GROUP * GROUPS, GUARD = 9, FACTOR = 3, FILLER = 0x5a5a5a5a };
enum { BYTES = (ITEMS + GUARD) * sizeof(int), TIMEOUT_NS = 50000000 };

static ze_context_handle_t ze_context;
static ze_device_handle_t gpu;
static ze_kernel_handle_t kernel;
static int *on_device, *on_host, input[ITEMS];

static void open_gpu(void)
{
    ze_driver_handle_t driver;
    ZE(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    ZE(zeDriverGet(&(uint32_t){1}, &driver));
    ZE(zeDeviceGet(driver, &(uint32_t){1}, &gpu));
    ZE(zeContextCreate(driver, &(ze_context_desc_t){ZE_STRUCTURE_TYPE_CONTEXT_DESC}, &ze_context));
    ze_device_mem_alloc_desc_t device_memory = {ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    ze_host_mem_alloc_desc_t host_memory = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    ZE(zeMemAllocDevice(ze_context, &device_memory, BYTES, 64, gpu, (void **)&on_device));
    ZE(zeMemAllocHost(ze_context, &host_memory, BYTES, 64, (void **)&on_host));
}

static void load_kernel(const char *path)
{
    static uint8_t code[1 << 16];
    FILE *file = fopen(path, "rb");
    CHECK(file, "%s cannot be opened", path);
    ze_module_desc_t spirv = {ZE_STRUCTURE_TYPE_MODULE_DESC, .format = ZE_MODULE_FORMAT_IL_SPIRV,
                              .inputSize = fread(code, 1, sizeof code, file), .pInputModule = code};
    ze_module_handle_t module;
    ZE(zeModuleCreate(ze_context, gpu, &spirv, &module, NULL));
    ZE(zeKernelCreate(module, &(ze_kernel_desc_t){ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "add_mirrored"}, &kernel));
    ZE(zeKernelSetGroupSize(kernel, GROUP, 1, 1));
    ZE(zeKernelSetArgumentValue(kernel, 0, sizeof on_device, &on_device));
    ZE(zeKernelSetArgumentValue(kernel, 1, sizeof(int), &(int){FACTOR}));
}

static ze_event_handle_t new_event(ze_event_pool_flags_t flags)
{
    ze_event_pool_desc_t one = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | flags, .count = 1};
    ze_event_pool_handle_t pool;
    ze_event_handle_t event;
    ZE(zeEventPoolCreate(ze_context, &one, 1, &gpu, &pool));
    ZE(zeEventCreate(pool, &(ze_event_desc_t){ZE_STRUCTURE_TYPE_EVENT_DESC, .signal = ZE_EVENT_SCOPE_FLAG_HOST}, &event));
    return event;
}

/* Appends a fill, a copy from ordinary memory, a launch and a copy back. Each event may be null. */
static void append_work(ze_command_list_handle_t list, ze_event_handle_t gate, ze_event_handle_t launched,
                        ze_event_handle_t done)
{
    for (int i = 0; i < ITEMS; i++)
        input[i] = rand() % 1000;
    memset(on_host, 0, BYTES);
    ZE(zeCommandListAppendMemoryFill(list, on_device, &(int){FILLER}, sizeof(int), BYTES, NULL, gate != NULL, gate ? &gate : NULL));
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendMemoryCopy(list, on_device, input, sizeof input, NULL, 0, NULL));
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){GROUPS, 1, 1}, launched, 0, NULL));
    ZE(zeCommandListAppendBarrier(list, NULL, 0, NULL));
    ZE(zeCommandListAppendMemoryCopy(list, on_host, on_device, BYTES, done, 0, NULL));
}

static void expect_results(void)
{
    for (int i = 0; i < ITEMS; i++)
        EQUAL(on_host[i], input[i] + FACTOR * input[i - i % GROUP + GROUP - 1 - i % GROUP]);
    for (int i = ITEMS; i < ITEMS + GUARD; i++)
        EQUAL(on_host[i], FILLER);
}

static const ze_command_queue_desc_t asynchronous = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                                     .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};

/* A recorded list waits for an event that the host signals, and its launch is timed. */
static void run_recorded(void)
{
    ze_command_queue_handle_t ze_queue;
    ze_command_list_handle_t list;
    ze_fence_handle_t fence;
    ze_event_handle_t gate = new_event(0), launched = new_event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
    ZE(zeCommandQueueCreate(ze_context, gpu, &asynchronous, &ze_queue));
    ZE(zeCommandListCreate(ze_context, gpu, &(ze_command_list_desc_t){ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC}, &list));
    ZE(zeFenceCreate(ze_queue, &(ze_fence_desc_t){ZE_STRUCTURE_TYPE_FENCE_DESC}, &fence));
    append_work(list, gate, launched, NULL);
    ZE(zeCommandListClose(list));
    ZE(zeCommandQueueExecuteCommandLists(ze_queue, 1, &list, fence));
    EXPECT(ZE_RESULT_NOT_READY, zeFenceHostSynchronize(fence, TIMEOUT_NS));
    ZE(zeEventHostSignal(gate));
    ZE(zeFenceHostSynchronize(fence, UINT64_MAX));
    expect_results();
    ze_kernel_timestamp_result_t times;
    ZE(zeEventQueryKernelTimestamp(launched, &times));
    CHECK(times.global.kernelStart < times.global.kernelEnd, "the launch took no time");
}

static void run_immediately(void)
{
    ze_command_list_handle_t list;
    ze_event_handle_t done = new_event(0);
    ZE(zeCommandListCreateImmediate(ze_context, gpu, &asynchronous, &list));
    append_work(list, NULL, NULL, done);
    ZE(zeEventHostSynchronize(done, UINT64_MAX));
    expect_results();
}

int main(int count, char **words)
{
    watchdog();
    CHECK(count == 2, "name the module");
    open_gpu();
    load_kernel(words[1]);
    run_recorded();
    run_immediately();
    return 0;
}
