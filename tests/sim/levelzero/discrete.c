/* A Level Zero driver that passes the simulated GPU off as a discrete one with a copy engine. All
 * else is Intel's driver, which it is linked with. The copy engine is the compute engine again, so
 * this tests the plugin's side: device memory, staging, pinning and a second queue group. */
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>

enum { COPY_GROUP = 1 };

static ze_device_dditable_t device;
static ze_command_queue_dditable_t queue;
static ze_command_list_dditable_t list;

static ze_result_t get_properties(ze_device_handle_t handle, ze_device_properties_t *properties)
{
    ze_result_t result = device.pfnGetProperties(handle, properties);
    properties->flags &= ~ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
    return result;
}

static ze_result_t get_groups(ze_device_handle_t handle, uint32_t *count, ze_command_queue_group_properties_t *groups)
{
    *count = COPY_GROUP + 1;
    if (!groups)
        return ZE_RESULT_SUCCESS;
    groups[COPY_GROUP].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    groups[COPY_GROUP].numQueues = 1;
    return device.pfnGetCommandQueueGroupProperties(handle, &(uint32_t){1}, groups);
}

static ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t handle,
                                const ze_command_queue_desc_t *wanted, ze_command_queue_handle_t *out)
{
    ze_command_queue_desc_t description = *wanted;
    description.ordinal = 0;
    return queue.pfnCreate(context, handle, &description, out);
}

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t handle,
                               const ze_command_list_desc_t *wanted, ze_command_list_handle_t *out)
{
    ze_command_list_desc_t description = *wanted;
    description.commandQueueGroupOrdinal = 0;
    return list.pfnCreate(context, handle, &description, out);
}

/* Fills `table` from Intel's driver. The loader's table may be of another version than ours, so only
 * single entries are copied from it. */
static ze_result_t ask_intel(const char *name, ze_api_version_t version, void *table)
{
    ze_result_t (*get)(ze_api_version_t, void *) = dlsym(dlopen("libze_intel_gpu.so.1", RTLD_LAZY), name);
    return get(version, table);
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t version, ze_device_dditable_t *table)
{
    ze_result_t result = ask_intel(__func__, version, table);
    device.pfnGetProperties = table->pfnGetProperties;
    device.pfnGetCommandQueueGroupProperties = table->pfnGetCommandQueueGroupProperties;
    table->pfnGetProperties = get_properties;
    table->pfnGetCommandQueueGroupProperties = get_groups;
    return result;
}

ze_result_t zeGetCommandQueueProcAddrTable(ze_api_version_t version, ze_command_queue_dditable_t *table)
{
    ze_result_t result = ask_intel(__func__, version, table);
    queue.pfnCreate = table->pfnCreate;
    table->pfnCreate = create_queue;
    return result;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t *table)
{
    ze_result_t result = ask_intel(__func__, version, table);
    list.pfnCreate = table->pfnCreate;
    table->pfnCreate = create_list;
    return result;
}
