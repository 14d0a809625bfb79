/* The rig relocates as libdrm_intel expects: a batch of that library's stores a value through a
 * relocation, twice, and the target has moved in between. Nothing is stored before the wait. */
#include "../../../opencl/support.h"
#include <fcntl.h>
#include <i915_drm.h>
#include <intel_bufmgr.h>

enum { MI_STORE_DATA_IMM = 0x20 << 23, MI_BATCH_BUFFER_END = 0x0a << 23, SLOT = 5 };

/* Returns the address that the target had. */
static uint64_t store(drm_intel_bufmgr *manager, drm_intel_context *gpu, drm_intel_bo *target, uint32_t value)
{
    drm_intel_bo *batch = drm_intel_bo_alloc(manager, "batch", 4096, 4096);
    CHECK(batch && drm_intel_bo_map(batch, 1) == 0, "cannot map the batch");
    uint64_t presumed = target->offset64 + 4 * SLOT;
    uint32_t commands[] = {MI_STORE_DATA_IMM | 2, presumed, presumed >> 32, value, MI_BATCH_BUFFER_END, 0};
    memcpy(batch->virtual, commands, sizeof commands);
    drm_intel_bo_unmap(batch);
    CHECK(drm_intel_bo_emit_reloc(batch, 4, target, 4 * SLOT, I915_GEM_DOMAIN_RENDER, I915_GEM_DOMAIN_RENDER) == 0,
          "cannot add the relocation");
    CHECK(drm_intel_gem_bo_context_exec(batch, gpu, sizeof commands, I915_EXEC_RENDER) == 0, "the batch was refused");

    volatile uint32_t *words = target->virtual;
    usleep(20000);
    CHECK(words[SLOT] != value && drm_intel_bo_busy(target), "the batch ran before the wait");
    CHECK(drm_intel_gem_bo_wait(target, -1) == 0, "the wait failed");
    for (int i = 0; i < 1024; i++)
        CHECK(words[i] == (i == SLOT ? value : 0), "word %d is %#x", i, words[i]);
    drm_intel_bo_unreference(batch);
    return target->offset64;
}

int main(void)
{
    watchdog();
    drm_intel_bufmgr *manager = drm_intel_bufmgr_gem_init(open("/dev/dri/renderD128", O_RDWR), 4096);
    CHECK(manager, "libdrm_intel does not accept the device");
    drm_intel_context *gpu = drm_intel_gem_context_create(manager);
    drm_intel_bo *target = drm_intel_bo_alloc(manager, "target", 4096, 4096);
    CHECK(gpu && target && drm_intel_bo_map(target, 1) == 0, "cannot make a context and a target");

    uint64_t first = store(manager, gpu, target, 0x600df00d);
    uint64_t second = store(manager, gpu, target, 0xfeedface);
    CHECK(first != second, "the target was at %#lx, then at %#lx", first, second);
    return 0;
}
