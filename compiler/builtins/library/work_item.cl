// The work-item functions that follow from those that each target supplies.
#include "common.h"

BUILTIN size_t get_local_linear_id(void) {
    size_t row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    return row * get_local_size(0) + get_local_id(0);
}

HELPER size_t index_in_grid(uint dimension) {
    return get_global_id(dimension) - get_global_offset(dimension);
}

BUILTIN size_t get_global_linear_id(void) {
    size_t row = index_in_grid(2) * get_global_size(1) + index_in_grid(1);
    return row * get_global_size(0) + index_in_grid(0);
}

BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    bool is_wider = scope == memory_scope_device || scope == memory_scope_all_svm_devices;
    if (is_wider)
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, scope);
    barrier(flags);
    if (is_wider)
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, scope);
}
