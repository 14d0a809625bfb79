// The checks of `gantry sanitize` that need no instructions of their own in a kernel. The client's
// `checks` module describes the context.
#include "image/image.h"

#define OUT_OF_LINE __attribute__((noinline, cold))

enum { WATCHER, WATCHER_STATE, SLOTS, RANGES, RANGE_COUNT, ARRIVALS, ARRIVAL_COUNT, ALLOWS_FOREIGN };
enum { NO_RIGHTS, MAY_READ, MAY_WRITE };
#define ADDRESS_OBJECT UINT_MAX
// No system maps the lowest pages.
#define LOWEST_ADDRESS 65536

typedef struct {
    uint count, unused;
    ulong object, offset, size, item;
} Slot;

typedef struct {
    ulong start, end, guard_end, rights;
} Range;

// The compiler defines this one: it calls the host's watcher.
uint __gantry_check_on_host(global ulong *context, uint site, uint object, ulong offset, ulong size,
                            uint group, uint item, uint epoch, uint value);

OUT_OF_LINE void __gantry_check_failed(global ulong *context, uint site, uint object, ulong offset,
                                       ulong size, ulong item) {
    global Slot *slot = (global Slot *)(context + context[SLOTS]) + site;
    // Looking first keeps the count from wrapping.
    if (*(volatile global uint *)&slot->count < INT_MAX && atomic_inc(&slot->count) == 0) {
        slot->object = object;
        slot->offset = offset;
        slot->size = size;
        slot->item = item;
    }
}

void __gantry_check_that(uint holds, global ulong *context, uint site, uint object, ulong offset,
                         ulong size, ulong item) {
    if (UNLIKELY(!holds))
        __gantry_check_failed(context, site, object, offset, size, item);
}

HELPER uint linear_group(void) {
    return (get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0);
}

// Unlike `get_local_linear_id`, it does not depend on whether the group is a partial one.
HELPER uint linear_item(void) {
    size_t row = get_local_id(2) * get_enqueued_local_size(1) + get_local_id(1);
    return row * get_enqueued_local_size(0) + get_local_id(0);
}

uint __gantry_check_watch(uint is_watched, global ulong *context, uint site, uint object, ulong offset,
                          ulong size, uint epoch, uint value) {
    if (!is_watched)
        return 0;
    return __gantry_check_on_host(context, site, object, offset, size, linear_group(), linear_item(), epoch, value);
}

// Whether the ranges allow an access through a pointer that the compiler could not trace.
OUT_OF_LINE uint __gantry_check_address(global ulong *context, ulong address, ulong size, uint writes) {
    const global Range *ranges = (const global Range *)(context + context[RANGES]);
    ulong low = 0, high = context[RANGE_COUNT];
    while (low < high) {
        ulong middle = (low + high) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || address >= ranges[low - 1].guard_end)
        return context[ALLOWS_FOREIGN] && address >= LOWEST_ADDRESS;
    const global Range *range = &ranges[low - 1];
    return address <= range->end && size <= range->end - address && range->rights >= (writes ? MAY_WRITE : MAY_READ);
}

// The first work-item of a group to end leaves its count, and each of the others compares its own.
OUT_OF_LINE void __gantry_check_count(global ulong *context, uint site, ulong index, uint count, ulong item) {
    if (index >= context[ARRIVAL_COUNT])
        return;
    volatile global uint *first = (global uint *)(context + context[ARRIVALS]) + index;
    uint seen = *first ?: atomic_cmpxchg(first, 0, count + 1);
    if (seen != 0 && seen != count + 1)
        __gantry_check_failed(context, site, 0, count, seen - 1, item);
}

void __gantry_check_arrivals(global ulong *context, uint site, uint barrier, uint barriers, uint count, ulong item) {
    __gantry_check_count(context, site, (ulong)linear_group() * barriers + barrier, count, item);
}

// `z` is a slice or a layer. A sampler that has an addressing mode allows any position.
uint __gantry_check_pixel(Image image, uint x, uint y, uint z, uint sampler) {
    const uint addressing_bits = 0xe;
    return (sampler & addressing_bits) != CLK_ADDRESS_NONE ||
           (x < image->width && y < image->height && z < image->depth * image->array_size);
}
