/* The ABI between Gantry and its device plugins. Start reading at GantryPlugin.
 *
 * A struct that starts with struct_size travels only by pointer and may gain fields at its end,
 * which raises GANTRY_ABI_MINOR. Treat fields beyond struct_size as zero, and do not write them.
 *
 * Generated from runtime/abi by `make header`. */

#ifndef GANTRY_PLUGIN_H
#define GANTRY_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

// Changes when old plugins can no longer be loaded.
#define GANTRY_ABI_MAJOR 1

// Rises with every field, hook or constant that is added.
#define GANTRY_ABI_MINOR 1

// Every allocation is aligned to at least this many bytes.
#define GANTRY_MEMORY_ALIGNMENT 128

// `allocate` accepts `GANTRY_MEMORY_MIRRORED`.
#define GANTRY_MEMORY_CAN_MIRROR 1

// `allocate` accepts `GANTRY_MEMORY_MANAGED`.
#define GANTRY_MEMORY_CAN_MANAGE 2

// Kernels must also reach the range, at the host's address, as if it were `GANTRY_MEMORY_SHARED`.
#define GANTRY_PIN_FOR_KERNELS 1

// The driver ends a kernel that runs for more than a few seconds. `gantry doctor` says so.
#define GANTRY_TARGET_HAS_TIME_LIMIT 1

// The device's compiler obeys `-cl-fp32-correctly-rounded-divide-sqrt` in `GantryImage.options`.
#define GANTRY_TARGET_CAN_DIVIDE_EXACTLY 2

// Kernels and copies reach all of the host's memory at its own addresses, if more slowly than the
// device's. OpenMP's `requires unified_shared_memory` needs this.
#define GANTRY_TARGET_REACHES_HOST_MEMORY 4

// Unless `GANTRY_DEVICES` names it, the device is left out if another plugin offers one at the same
// `pci_address`.
#define GANTRY_TARGET_IS_FALLBACK 8

// The host and a running kernel must not use one `GANTRY_MEMORY_SHARED` allocation at the same
// time. OpenCL then offers only coarse-grained shared virtual memory.
#define GANTRY_TARGET_LACKS_COHERENCE 16

// No address of `GANTRY_MEMORY_DEVICE` is also one of the host's, or of another device. Without
// this, OpenCL's device allocations lie in `GANTRY_MEMORY_SHARED`.
#define GANTRY_TARGET_HAS_UNIQUE_ADDRESSES 32

// Images and samplers.
#define GANTRY_DECLINE_IMAGES 1

// Arithmetic in half precision.
#define GANTRY_DECLINE_FP16 2

// The generic address space of OpenCL C 3.0.
#define GANTRY_DECLINE_GENERIC_ADDRESS_SPACE 4

// Sub-groups, with all their extensions.
#define GANTRY_DECLINE_SUB_GROUPS 8

// `work_group_reduce_add` and its kin.
#define GANTRY_DECLINE_WORK_GROUP_COLLECTIVES 16

// Program-scope variables in global memory.
#define GANTRY_DECLINE_GLOBAL_VARIABLES 32

// The images hold clang's runtime for GPUs: a kernel NAME has the variable `NAME_kernel_environment`,
// and runs on a grid of teams and threads. Without this bit a kernel runs once, and starts its own.
#define GANTRY_NATIVE_HAS_GPU_RUNTIME 1

// The host cuts a longer recording into several graphs.
#define GANTRY_GRAPH_MAX_LAUNCHES 256

// The image was not made by Gantry's compiler; see `GantryImageKind`.
#define GANTRY_IMAGE_FLAG_FOREIGN 1

// The host can do without the image, as it can without a faster version of a kernel. If loading
// it now would hold other work up, `load_image` or `find_kernel` returns `GANTRY_BUSY`, and the
// host tries again later.
#define GANTRY_IMAGE_FLAG_OPTIONAL 2

// The kernel cannot observe its group (no barrier, local memory, local or group ids or sizes), so
// it may be run with any `local_size` and the matching `group_count`, even above the device's limit.
#define GANTRY_KERNEL_IGNORES_GROUPS 1

// A hint: its lanes run along the second dimension, not the first.
#define GANTRY_KERNEL_VECTORS_ALONG_Y 2

// Retired, and never set: the host's autotuner chooses the number of lanes.
#define GANTRY_KERNEL_HAS_RIVAL_ENTRIES 4

// A hint: the kernel has no loop, so its arguments cannot make a work-item take much longer.
#define GANTRY_KERNEL_HAS_NO_LOOPS 8

// A hint: it may run with denormal numbers flushed to zero, which is much faster on such data.
#define GANTRY_KERNEL_MAY_FLUSH_DENORMALS 16

// The most stack that the entry of a `GantryObjectKernel` uses.
#define GANTRY_OBJECT_STACK_BYTES 524288

// `timing` will be asked about this launch, whatever its queue. Unless that is timed, only the
// difference between the two times matters. Needs `GANTRY_CAN_TIME_LAUNCHES`.
#define GANTRY_LAUNCH_TIMED 1

// The kernel may run until the host or another kernel has done something. So no hook, and no other
// queue, may wait for it. A launch without this bit ends on its own.
#define GANTRY_LAUNCH_MAY_WAIT 2

// A hint: the launch needs nothing from its queue's earlier operations, so it may run beside them. It
// still counts as completed only once they have.
#define GANTRY_LAUNCH_INDEPENDENT 4

// A hint for a `GANTRY_IMAGE_HOST_FUNCTION`: the thread that is about to wait for it may run it.
#define GANTRY_LAUNCH_ON_ANY_THREAD 8

// A hint: the calling thread is about to wait for this copy, and so is the best one to perform it.
#define GANTRY_COPY_AWAITED 1

// The host's side lies in `GANTRY_MEMORY_SHARED` of this device, or in a range that `pin` took.
#define GANTRY_COPY_PINNED 2

// For `queue_create`: `timing` will be asked about every operation.
#define GANTRY_QUEUE_TIMED 1

// For `wait`: the plugin may run work on the calling thread, even if that overruns the timeout.
#define GANTRY_WAIT_MAY_WORK 1

// The result of a hook. Before returning a failure, give its cause to `GantryHost.set_error`.
// The host treats a value that it does not know as `GANTRY_FAILED`.
typedef int32_t GantryStatus;

// How much a message matters. `GANTRY_LOG` selects the levels that are shown.
typedef uint32_t GantryLogLevel;

// Bytes owned by the caller.
typedef struct GantryBytes {
  const uint8_t *data;
  size_t size;
} GantryBytes;

// The host's services. The table lives as long as the process. Any thread may call any service,
// none calls back into the plugin, and strings are copied.
typedef struct GantryHost {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  // Gives the cause of the failure that the hook on this thread is about to return.
  void (*set_error)(const char *message);
  // Writes a message, if the user asked for its level. Plugins print nothing themselves.
  void (*log)(GantryLogLevel level, const char *message);
  // Reports `GANTRY_DEVICE_LOST` from outside a hook, such as from a driver's error callback.
  // `token` is the one given to `device_init`.
  void (*device_lost)(const void *token, const char *cause);
  // Maps and relocates an object for the host's processor. On failure it has called `set_error`.
  GantryStatus (*object_load)(const uint8_t *data, size_t size, void **out_object);
  // The address of a symbol that the object defines, or null. `out_size` may be null.
  void *(*object_symbol)(void *object, const char *name, uint64_t *out_size);
  // Unmaps an object. None of its code may be running.
  void (*object_unload)(void *object);
  // Stores bytes in the user's kernel cache, if there is one. The key must hold everything
  // that they depend on: the plugin's name, the driver's version, the input.
  void (*cache_store)(struct GantryBytes key, struct GantryBytes value);
  // What was stored under a key, checked to be whole; `data` is null if there is nothing.
  struct GantryBytes (*cache_load)(struct GantryBytes key);
  // Frees what `cache_load` found.
  void (*cache_release)(struct GantryBytes value);
  // A thread of the plugin's asks to enter the driver, or to touch an operation's memory. It may
  // if the result is `GANTRY_OK`, and then calls `work_end` soon: the device's loss and the
  // process's exit wait for that. After a refusal, hooks have to do whatever is still needed.
  GantryStatus (*work_begin)(const void *token);
  // Ends what a successful `work_begin` has begun.
  void (*work_end)(const void *token);
} GantryHost;

// A set of `GANTRY_CAN_*` bits. Claim only what you have probed on the running machine.
typedef uint64_t GantryCapabilities;

// The broad class of a device. By default, GPUs are listed first and CPUs last.
typedef uint32_t GantryDeviceKind;

// A device's description. Strings are UTF-8, end in NUL and stay valid until the plugin's `fini`;
// null stands for an empty one.
typedef struct GantryDeviceInfo {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  const char *name;
  const char *vendor;
  const char *driver_version;
  // What the compiler generates code for: `x86-64-v4`, `sm_90`, `gfx90a`.
  const char *architecture;
  // Comma-separated refinements of the architecture. They are part of the kernel cache's key.
  const char *features;
  GantryCapabilities capabilities;
  uint64_t memory_bytes;
  uint64_t max_allocation_bytes;
  // Local memory available to one group.
  uint64_t local_memory_bytes;
  uint64_t cache_bytes;
  GantryDeviceKind kind;
  // The `GANTRY_IMAGE_*` bits that `load_image` accepts.
  uint32_t image_kinds;
  // The PCI vendor, or zero.
  uint32_t vendor_id;
  uint32_t compute_units;
  uint32_t clock_mhz;
  // The most work-items in one group.
  uint32_t max_group_size;
  // The most work-items along each dimension of a group.
  uint32_t max_group_extent[3];
  // How many 32-bit lanes execute together: the vector, warp or wave width.
  uint32_t lanes;
} GantryDeviceInfo;

// Where an allocation lives.
typedef uint32_t GantryMemoryKind;

// The format of an image. Each is one bit, so that a device can list several.
//
// Gantry's compiler produces object, PTX, AMDGPU, SPIR-V, bitcode and zebin images. Their kernels
// take an *argument block*: the source's parameters in order, each at its natural alignment. A
// global or constant pointer is an 8-byte device address, and a local pointer is an 8-byte offset
// into the group's dynamic local memory, a multiple of 128.
//
// An image marked `GANTRY_IMAGE_FLAG_FOREIGN` comes from another compiler. Its argument block is
// a list of 8-byte parameters, and the kernel receives those and nothing else.
typedef uint32_t GantryImageKind;

// What the argument block holds for a parameter.
typedef uint32_t GantryParameterKind;

// One parameter of a kernel.
typedef struct GantryParameter {
  GantryParameterKind kind;
  uint32_t offset;
  uint32_t size;
} GantryParameter;

// Where a kernel's parameters lie in its argument block.
typedef struct GantryKernelLayout {
  // Its name in the source.
  const char *name;
  const struct GantryParameter *parameters;
  size_t parameter_count;
} GantryKernelLayout;

// An image to load. Its memory is valid only during `load_image`.
typedef struct GantryImage {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // One part, unless the kind allows more.
  const struct GantryBytes *parts;
  size_t part_count;
  GantryImageKind kind;
  // `GANTRY_IMAGE_FLAG_*` bits.
  uint32_t flags;
  // Null, or space-separated options for the device's own compiler: those that
  // `GantryLanguageExtension` has asked for, `-cl-opt-disable`, and for SPIR-V
  // `-cl-fp32-correctly-rounded-divide-sqrt` if some float operation needs that.
  const char *options;
  // The image's kernels. A foreign image lists none.
  const struct GantryKernelLayout *kernels;
  size_t kernel_count;
  // Adds text to the program's build log, whether or not the load succeeds. Call it with
  // `log_user`, on any thread.
  void (*log)(void *user, const char *text);
  void *log_user;
} GantryImage;

// What `find_kernel` says about a kernel. A zero limit or preference means the device's.
typedef struct GantryKernelInfo {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // Passed to `run`. Valid until the image is unloaded.
  void *handle;
  uint64_t static_local_bytes;
  // Private memory for each work-item.
  uint64_t private_bytes;
  uint32_t max_group_size;
  // Groups run best when their first dimension is a multiple of this.
  uint32_t group_multiple;
  // The number of work-items to aim for when the program leaves the group size open.
  uint32_t preferred_group_size;
  // Registers for each work-item, where the device counts them.
  uint32_t registers;
} GantryKernelInfo;

// The work-items of a launch. In unused dimensions sizes and counts are 1, and offsets 0.
typedef struct GantryGrid {
  uint64_t global_offset[3];
  uint64_t global_size[3];
  // `global_size / local_size`, rounded up.
  uint64_t group_count[3];
  // Zero from the host. A GPU plugin that splits a launch gives each piece's first group here.
  uint64_t first_group[3];
  // The size of a full group.
  uint32_t local_size[3];
  uint32_t dimensions;
  // The device address at which the kernel records its printf calls, or zero.
  uint64_t printf_buffer;
  // Zero.
  uint64_t reserved;
} GantryGrid;

// One kernel launch, already checked against the device's and the kernel's limits. The grid is
// never empty. All pointers are valid only during `run`.
typedef struct GantryLaunch {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // From `find_kernel`.
  void *kernel;
  const struct GantryGrid *grid;
  // The argument block, at any alignment; see `GantryImageKind`.
  const uint8_t *arguments;
  size_t arguments_size;
  // The offsets in the block that hold addresses inside allocations, for devices that have to
  // translate them.
  const uint32_t *pointer_offsets;
  size_t pointer_count;
  // Local memory for each group, beyond what the kernel declares.
  uint64_t dynamic_local_bytes;
  // `GANTRY_LAUNCH_*` bits.
  uint64_t flags;
} GantryLaunch;

// Which sides of a copy are on the device.
typedef uint64_t GantryCopyDirection;

// One side of a copy.
typedef struct GantryCopySide {
  // The first byte: a host pointer, or an address anywhere inside an allocation.
  uint64_t address;
  // The distance between rows.
  uint64_t row_pitch;
  // The distance between slices.
  uint64_t slice_pitch;
} GantryCopySide;

// A copy between regions that are not empty and do not overlap. Host memory stays valid until the
// copy has completed.
typedef struct GantryCopy {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  GantryCopyDirection direction;
  struct GantryCopySide source;
  struct GantryCopySide destination;
  uint64_t row_bytes;
  // 1, unless the device has `GANTRY_CAN_COPY_RECTANGLES`.
  uint64_t rows;
  // 1, unless the device has `GANTRY_CAN_COPY_RECTANGLES`.
  uint64_t slices;
  // `GANTRY_COPY_AWAITED` and `GANTRY_COPY_PINNED`.
  uint64_t flags;
} GantryCopy;

// Names a table for `find_extension`. Every table starts with `struct_size` and may grow. The
// rules for hooks apply to its functions, and those of `GantryDeviceInfo` to its strings. An absent
// table means the same as one of zeros.
typedef uint32_t GantryExtensionId;

// A plugin's hooks. A plugin is a shared library named `libgantry_plugin_NAME.so` that exports
// `gantry_plugin_query`. It is never unloaded.
//
// Rules for every hook:
// - It may be called on any thread, at the same time as other hooks, unless it says otherwise.
//   The host holds no lock that another queue, another device or the process's exit needs.
// - It returns `GANTRY_OK`, or a failure as `GantryStatus` describes, in which case its outputs
//   are ignored. It never unwinds or ends the process, and installs no exit or signal handler.
// - Unless it is `wait`, it does not wait for operations: a kernel may be waiting for this very
//   thread. Where a driver's call would wait, make it on a thread of your own.
// - Pointer arguments belong to the host and are valid during the call. Handles and addresses
//   that a hook returns belong to the plugin; the host gives each back once, after its last use,
//   unless the device is lost or the process exits first.
//
// A queue runs its *operations* in order. Each successful `run`, `copy`, `fill` or `queue_wait`
// adds one, as does a graph's `run`, and they are numbered from 1. Those hooks are never called at the
// same time for one queue. An operation that fails after its hook has returned loses the device.
typedef struct GantryPlugin {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  // Required. Finds the devices; called once, before any other hook. Failure means that there
  // are none, and its cause is shown to the user: say what is missing.
  GantryStatus (*init)(const struct GantryHost *host, void **out_plugin, uint32_t *out_device_count);
  // Required. The last hook, called once at exit if `init` succeeded and no hook is stuck.
  GantryStatus (*fini)(void *plugin);
  // Required. Describes a device without starting it. `out_info` is zeroed apart from its
  // `struct_size`. Failure means that this device is absent, for the cause given.
  GantryStatus (*device_describe)(void *plugin, uint32_t index, struct GantryDeviceInfo *out_info);
  // Required. Starts a device on its first use; called at most once for each. Failure makes the
  // device absent. `token` names it to the services of `GantryHost`, and is valid for ever.
  GantryStatus (*device_init)(void *plugin, uint32_t index, const void *token, void **out_device);
  // Required. Called once at exit for each device that started and is not lost, when none of its
  // other hooks is running. Memory, images and queues may remain, and work may be running: do
  // not wait for it, or free what it uses. The vendor's library may have shut down already.
  GantryStatus (*device_fini)(void *device);
  // Required. Allocates `size` bytes, never zero. A device whose memory has no lasting address
  // makes up ranges that do not overlap, and translates them in `copy` and `run`.
  GantryStatus (*allocate)(void *device, GantryMemoryKind kind, uint64_t size, uint64_t *out_address);
  // Required. Frees an allocation that no unfinished operation uses. `kind` and `size` are as
  // they were for `allocate`.
  GantryStatus (*free)(void *device, GantryMemoryKind kind, uint64_t size, uint64_t address);
  // Required. Loads an image of a kind that the device lists. A bad image is `GANTRY_FAILED`.
  GantryStatus (*load_image)(void *device, const struct GantryImage *image, void **out_module);
  // Required. Unloads an image that no unfinished operation uses.
  GantryStatus (*unload_image)(void *device, void *module);
  // Required. Finds a kernel by its name in the source, or returns `GANTRY_NOT_FOUND`.
  // `out_info` is zeroed apart from its `struct_size`. The host asks until it has found a name.
  GantryStatus (*find_kernel)(void *device,
                              void *module,
                              const char *name,
                              struct GantryKernelInfo *out_info);
  // Required. Creates a queue. `flags` holds `GANTRY_QUEUE_*` bits.
  GantryStatus (*queue_create)(void *device, uint32_t flags, void **out_queue);
  // Required. Destroys a queue whose operations have all completed.
  GantryStatus (*queue_destroy)(void *device, void *queue);
  // Required. Adds a kernel launch to a queue.
  GantryStatus (*run)(void *queue, const struct GantryLaunch *launch);
  // Required. Adds a copy to a queue.
  GantryStatus (*copy)(void *queue, const struct GantryCopy *copy);
  // Required. Starts any operations held back, then waits until `target` of them have completed
  // or `timeout_ns` has passed, and stores how many have. Either way the result is `GANTRY_OK`;
  // any failure loses the device. A zero timeout polls. `flags` holds `GANTRY_WAIT_*` bits.
  // Several threads may wait on one queue while another adds to it.
  GantryStatus (*wait)(void *queue,
                       uint64_t target,
                       uint64_t timeout_ns,
                       uint32_t flags,
                       uint64_t *out_completed);
  // Optional. Finds a variable of an image, or returns `GANTRY_NOT_FOUND`. Its address is good
  // for `copy`. Without this hook, no variable is found.
  GantryStatus (*find_global)(void *device,
                              void *module,
                              const char *name,
                              uint64_t *out_address,
                              uint64_t *out_size);
  // Optional. Adds an operation that repeats a pattern over `size` bytes. The pattern's size is
  // a power of two up to 128 that divides `size`. Without this hook, the host uses copies.
  GantryStatus (*fill)(void *queue,
                       uint64_t address,
                       uint64_t size,
                       const uint8_t *pattern,
                       size_t pattern_size);
  // Optional. Adds an operation that completes once `other`, a queue of the same device, has
  // completed `target` operations, all added already. Without it, the host waits instead.
  GantryStatus (*queue_wait)(void *queue, void *other, uint64_t target);
  // Optional. When a completed operation started and ended, in nanoseconds of `CLOCK_MONOTONIC`;
  // see `GANTRY_QUEUE_TIMED` and `GANTRY_LAUNCH_TIMED`. Calls for one queue never overlap, and
  // `operation` never decreases, so earlier records may be dropped. Without it, the host uses its
  // own times.
  GantryStatus (*timing)(void *queue,
                         uint64_t operation,
                         uint64_t *out_start_ns,
                         uint64_t *out_end_ns);
  // Optional. The host has given up on a device that hangs. Start no further operation, since
  // the memory that it names may be gone, and return at once. No other hook follows.
  GantryStatus (*device_abandon)(void *device);
  // Optional. The host is about to add to a queue, and may later wait for just the operations
  // that are in it now. Elsewhere, a `wait` may last until later operations have completed too,
  // so a plugin need not pay for a completion signal after each. Never called at the same time
  // as a hook that adds to this queue.
  GantryStatus (*mark)(void *queue);
  // Optional. Limits a new queue to `count` compute units, preferably those from `first` on.
  // Called before any operation is added. Without it, the device cannot be partitioned.
  GantryStatus (*queue_limit)(void *queue, uint32_t first, uint32_t count);
  // Optional. A device's table for an extension, or null if it has none. The table stays valid
  // until `fini`. Called once for each id, after `device_describe`.
  const void *(*find_extension)(void *plugin, uint32_t index, GantryExtensionId id);
} GantryPlugin;

// How a channel stores its value. Refuse one that you do not know with a texture of zero.
typedef uint32_t GantryChannelType;

// Consecutive groups along the first dimension.
typedef struct GantryGroupRun {
  // The id of the first group.
  uint64_t first[3];
  // How many groups to run: at least one, and not past the end of the row.
  uint64_t count;
} GantryGroupRun;

// A kernel of an object for the host's processor.
//
// Each thread that runs it needs its own scratch memory, aligned to 128 bytes and of any content.
// That holds the dynamic local memory at offset 0, which is rounded up to a multiple of 128, and
// then `group_bytes + item_bytes * items` of workspace. `items` is the product of the group's
// three sizes, after the first is rounded up to a multiple of `lanes`.
typedef struct GantryObjectKernel {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // Runs whole groups, one after another. `arguments` is aligned to 128 bytes and not written.
  // The floating-point control register must be in its default state, unless a flag says otherwise.
  void (*entry)(const uint8_t *arguments,
                const struct GantryGrid *grid,
                const struct GantryGroupRun *groups,
                uint8_t *dynamic_local,
                uint8_t *workspace);
  // Workspace for a group: static local memory and large private data.
  uint64_t group_bytes;
  // Workspace for each work-item: what it keeps across barriers.
  uint64_t item_bytes;
  // The part of `group_bytes` that the source declares as local memory.
  uint64_t static_local_bytes;
  // How many work-items run at once; 1 if the kernel is not vectorised.
  uint32_t lanes;
  // `GANTRY_KERNEL_*` bits.
  uint32_t flags;
  // Optional. As `entry`, but runs one work-item at a time, which suits groups one item wide.
  void (*scalar_entry)(const uint8_t *arguments,
                       const struct GantryGrid *grid,
                       const struct GantryGroupRun *groups,
                       uint8_t *dynamic_local,
                       uint8_t *workspace);
} GantryObjectKernel;

// Faster ways to the memory of a device that has its own. Any function may be null.
typedef struct GantryMemoryExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // `GANTRY_MEMORY_CAN_*` bits.
  uint64_t flags;
  // Prepares a range of host memory for copies marked `GANTRY_COPY_PINNED`. `flags` holds
  // `GANTRY_PIN_*` bits. The range may overlap one that is pinned already, and may belong to
  // another device. If that or anything else is in the way, fail: the host does without.
  GantryStatus (*pin)(void *device, uint64_t address, uint64_t size, uint32_t flags);
  // Undoes one successful `pin` that no unfinished operation relies on. Required with `pin`.
  // The host keeps the memory until `done` has been called with `user`, on any thread. If
  // `done` is null, the memory is the application's, and may be gone already.
  GantryStatus (*unpin)(void *device,
                        uint64_t address,
                        uint64_t size,
                        void (*done)(void *user),
                        void *user);
  // Lets the source of this device's `GANTRY_COPY_ON_DEVICE` copies lie on `peer`, another
  // device of the plugin. After a failure, data goes through the host. Called once for each peer,
  // unless it returns `GANTRY_BUSY`.
  GantryStatus (*connect)(void *device, void *peer);
} GantryMemoryExtension;

// Facts about how a device runs kernels. Zero stands for what holds for its kind of image.
typedef struct GantryTargetExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // `GANTRY_TARGET_*` bits.
  uint64_t flags;
  // The work-items in a sub-group: a power of two up to 32. PTX needs 32, and bitcode takes any;
  // see `GANTRY_IMAGE_BITCODE`. SPIR-V takes it with `sub_group_sizes`. Other images ignore it.
  uint32_t sub_group_size;
  // The largest argument block that `run` takes: at least 3,840 bytes, which OpenCL programs are
  // promised. A kernel with a larger one fails to build.
  uint32_t max_argument_bytes;
  // For SPIR-V: the sum of the sizes that a kernel may require, such as 8 + 16 + 32. Each is a
  // power of two up to 32, and `sub_group_size` is among them. Zero gives sub-groups of one.
  uint64_t sub_group_sizes;
} GantryTargetExtension;

// A place on the PCI bus.
typedef struct GantryPciAddress {
  uint32_t domain;
  uint32_t bus;
  uint32_t device;
  uint32_t function;
} GantryPciAddress;

// The answer to one of a vendor's queries.
typedef struct GantryQuery {
  // Such as `CL_DEVICE_WARP_SIZE_NV`.
  uint64_t parameter;
  // Exactly what the application gets, so a string includes its NUL.
  struct GantryBytes answer;
} GantryQuery;

// What tells a device apart from others of its model, and its vendor's own queries.
typedef struct GantryIdentityExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // The same in every process and API, or zeros. It serves `cl_khr_device_uuid`.
  uint8_t uuid[16];
  // Null if unknown. It serves `cl_khr_pci_bus_info`.
  const struct GantryPciAddress *pci_address;
  // Answers to parameters of `clGetDeviceInfo`. One that Gantry knows itself is ignored.
  const struct GantryQuery *queries;
  size_t query_count;
} GantryIdentityExtension;

// Changes to the OpenCL C that Gantry offers on a device.
typedef struct GantryLanguageExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // `GANTRY_DECLINE_*` bits. The device no longer reports these features, and their macros are
  // not defined. Gantry's built-in functions may still use them in an image.
  uint64_t declined;
  // Space-separated names of further extensions. The device lists each, and each defines a macro.
  const char *extensions;
  // OpenCL C that is read before each program, in that program's version of the language. Define
  // built-in functions here with the attribute `internal_linkage`, so that only those in use are
  // compiled: `static` needs OpenCL C 1.2.
  const char *built_ins;
  // Space-separated prefixes of further build options, such as `-cl-acme-`. Such an option
  // reaches `GantryImage.options` from the call that makes the executable.
  const char *option_prefixes;
} GantryLanguageExtension;

// Says which of clang's OpenMP images are `GANTRY_IMAGE_NATIVE` for this device. Only an image for
// an architecture that Gantry does not know can be one.
typedef struct GantryNativeImageExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // The target triple of the LLVM bitcode that the device takes, or null.
  const char *bitcode_triple;
  // The `e_machine` of the 64-bit ELF files that it takes, or zero.
  uint32_t elf_machine;
  // `GANTRY_NATIVE_*` bits.
  uint32_t flags;
} GantryNativeImageExtension;

// Where the pixels of a texture lie, and what they hold.
typedef struct GantryTextureLayout {
  // Bytes from one row to the next.
  uint64_t row_pitch;
  uint32_t width;
  uint32_t height;
  // 1, 2 or 4.
  uint32_t channels;
  GantryChannelType channel_type;
} GantryTextureLayout;

// Hardware that filters two-dimensional images in place. Only `GANTRY_IMAGE_PTX` code uses it, and
// takes a texture for a texture object.
typedef struct GantryTextureExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // Makes a texture over pixels in an allocation. It takes coordinates in pixels, clamps them to
  // the edge, filters linearly, and gives the channels as floats, in the order of memory. If the
  // hardware cannot take this layout, succeed with a texture of zero: kernels then do the filtering.
  GantryStatus (*create)(void *device,
                         uint64_t address,
                         const struct GantryTextureLayout *layout,
                         uint64_t *texture);
  // Destroys a texture that no unfinished launch uses. Required with `create`.
  GantryStatus (*destroy)(void *device, uint64_t texture);
} GantryTextureExtension;

// The vendor's own handles, with which a program calls that vendor's libraries. All functions are
// required. A native queue holds only the program's work, and the host orders that by waiting.
typedef struct GantryInteropExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // Bit N says that the handles suit the foreign runtime with OpenMP's number N, such as 1 for CUDA.
  uint64_t runtimes;
  // Gives the handles of the device and of its context.
  GantryStatus (*handles)(void *device, uint64_t *native_device, uint64_t *native_context);
  // Makes the device the one that the vendor's libraries use on the calling thread.
  GantryStatus (*make_current)(void *device);
  // Makes a native queue, whose handle is not zero.
  GantryStatus (*queue_create)(void *device, uint64_t *queue);
  // Gives 1 if a native queue has no unfinished work, and otherwise 0. The program may have made
  // the queue itself. Zero stands for the one that the vendor's libraries use by default.
  GantryStatus (*queue_is_idle)(void *device, uint64_t queue, uint32_t *is_idle);
  // Destroys a queue from `queue_create`.
  GantryStatus (*queue_destroy)(void *device, uint64_t queue);
} GantryInteropExtension;

// Runs a recorded list of launches as one operation, for a driver that is quicker that way. Without
// it, the host gives them to `run` one by one. All functions are required.
typedef struct GantryGraphExtension {
  // The size of this struct as its writer knows it.
  size_t struct_size;
  // Makes a graph of 1 to `GANTRY_GRAPH_MAX_LAUNCHES` launches, which never changes. Copy what you
  // need of them. `earlier` is null, or a live graph that this one supersedes and mostly equals:
  // the two may share the driver's objects, but `earlier` may still be run.
  // To decline, succeed with a null graph. After `GANTRY_BUSY`, the host asks again at the next run.
  GantryStatus (*create)(void *device,
                         const struct GantryLaunch *const *launches,
                         size_t count,
                         void *earlier,
                         void **graph);
  // Adds one operation to a queue, which runs the graph's launches in order. The graph may be
  // unfinished in this queue or in others, and no queue may wait for another because of that.
  GantryStatus (*run)(void *queue, void *graph);
  // Destroys a graph that no unfinished operation runs. Its kernels are still loaded.
  GantryStatus (*destroy)(void *device, void *graph);
} GantryGraphExtension;

// The hook did what was asked.
#define GANTRY_OK 0

// This call failed and had no effect. The device is still usable.
#define GANTRY_FAILED 1

// As `GANTRY_FAILED`, for want of memory.
#define GANTRY_OUT_OF_MEMORY 2

// As `GANTRY_FAILED`, because the named kernel or variable does not exist.
#define GANTRY_NOT_FOUND 3

// The device can no longer be trusted, and will not touch host memory again. All its unfinished
// work fails, and none of its hooks is called again.
#define GANTRY_DEVICE_LOST 4

// As `GANTRY_DEVICE_LOST`, but its work may still be running. The host calls `device_abandon`, and
// never frees what that work uses.
#define GANTRY_DEVICE_HUNG 5

// As `GANTRY_FAILED`, but the same call may succeed later. Only for an optional image, `connect`,
// or making a graph.
#define GANTRY_BUSY 6

#define GANTRY_DEVICE_CPU 1

#define GANTRY_DEVICE_GPU 2

#define GANTRY_DEVICE_ACCELERATOR 3

// Every host address is a valid device address, so buffers need no copy of their own.
#define GANTRY_CAN_USE_HOST_MEMORY 1

// `allocate` returns the addresses that kernels really use, so pointers may be stored in memory.
#define GANTRY_CAN_KEEP_ADDRESSES 2

// `allocate` accepts `GANTRY_MEMORY_SHARED`.
#define GANTRY_CAN_SHARE_MEMORY 4

// `copy` accepts more than one row. Otherwise the host copies row by row.
#define GANTRY_CAN_COPY_RECTANGLES 8

// `run` accepts a global size that is no multiple of the group size.
#define GANTRY_CAN_RUN_PARTIAL_GROUPS 16

// Kernels may use double precision.
#define GANTRY_CAN_FP64 32

// Kernels may use 64-bit atomics.
#define GANTRY_CAN_INT64_ATOMICS 64

// Local memory is dedicated storage, not ordinary memory.
#define GANTRY_CAN_DEDICATE_LOCAL_MEMORY 128

// Allocation is costly, so the host may keep freed device memory and hand it out again.
#define GANTRY_CAN_POOL_MEMORY 256

// Retired: the host ignores it.
#define GANTRY_CAN_BLOCK_IN_COPY 512

// Retired: the host ignores it.
#define GANTRY_CAN_BLOCK_IN_TRANSFERS 1024

// No operation is held back, so the host need not call `wait` to start one.
#define GANTRY_CAN_START_AT_ONCE 2048

// `run` accepts `GANTRY_LAUNCH_TIMED`, by which the host chooses among versions of a kernel.
#define GANTRY_CAN_TIME_LAUNCHES 4096

// Retired: the host ignores it.
#define GANTRY_CAN_REPEAT_LAUNCHES 8192

// Retired: the host ignores it.
#define GANTRY_CAN_STALL 16384

// The hooks work in a forked child, also on the memory and the modules that it has inherited. The
// host uses no inherited queue there, and calls no `fini` hook.
#define GANTRY_CAN_SURVIVE_FORKS 32768

// Memory for the device alone.
#define GANTRY_MEMORY_DEVICE 0

// Memory that host and device both reach, at one address.
#define GANTRY_MEMORY_SHARED 1

// Device memory whose address is also that of separate host memory. Kernels and the device's side
// of a copy use the first, and the host's side of a copy the second. Needs `GANTRY_MEMORY_CAN_MIRROR`.
#define GANTRY_MEMORY_MIRRORED 2

// As `GANTRY_MEMORY_SHARED`, but the driver moves each page to the side that touches it. Needs
// `GANTRY_MEMORY_CAN_MANAGE`.
#define GANTRY_MEMORY_MANAGED 3

// `GantryMemoryExtension`.
#define GANTRY_EXTENSION_MEMORY 1

// `GantryTargetExtension`.
#define GANTRY_EXTENSION_TARGET 2

// `GantryIdentityExtension`.
#define GANTRY_EXTENSION_IDENTITY 3

// `GantryLanguageExtension`.
#define GANTRY_EXTENSION_LANGUAGE 4

// `GantryNativeImageExtension`.
#define GANTRY_EXTENSION_NATIVE_IMAGE 5

// `GantryTextureExtension`.
#define GANTRY_EXTENSION_TEXTURE 6

// `GantryInteropExtension`.
#define GANTRY_EXTENSION_INTEROP 7

// `GantryGraphExtension`.
#define GANTRY_EXTENSION_GRAPH 8

// An unsigned byte that stands for 0 to 1.
#define GANTRY_CHANNEL_UNORM8 1

#define GANTRY_CHANNEL_UNORM16 2

// A signed byte that stands for -1 to 1.
#define GANTRY_CHANNEL_SNORM8 3

#define GANTRY_CHANNEL_SNORM16 4

#define GANTRY_CHANNEL_HALF 5

#define GANTRY_CHANNEL_FLOAT 6

#define GANTRY_LOG_ERROR 1

#define GANTRY_LOG_WARNING 2

#define GANTRY_LOG_INFO 3

#define GANTRY_LOG_DEBUG 4

// An x86-64 relocatable ELF object; `GantryHost.object_load` loads one. For a kernel NAME it
// defines the `GantryObjectKernel` `__gantry_kernel_NAME`. The architecture is `x86-64`,
// `x86-64-v2`, `x86-64-v3` or `x86-64-v4`.
#define GANTRY_IMAGE_X86_OBJECT 1

// An ELF shared object for the host, always foreign. Each load has its own variables. A kernel
// is an exported function, called once for each launch, with every parameter in integer class.
// The grid is ignored.
#define GANTRY_IMAGE_SHARED_OBJECT 2

// A function of the running program, always foreign: the one part's `data` is its address. It is
// found under any name and called like a kernel of a shared object, but only on a thread of the
// plugin's, so that it inherits nothing from the caller's. `GANTRY_LAUNCH_ON_ANY_THREAD` lifts that.
#define GANTRY_IMAGE_HOST_FUNCTION 4

// PTX text, with or without a final NUL. Several parts are linked together. Unless foreign, the
// entry `gantry_kernel_NAME` takes two byte arrays by value: the `GantryGrid`, then the argument
// block, which is left out if empty. Dynamic local memory is the launch's dynamic shared memory.
// A group's id is its block index plus `first_group`, and its own size is the block's, so a grid
// that is too large, or has partial groups, runs as several launches. If the image has a variable
// `gantry_waits_NAME`, the kernel begins with `griddepcontrol.wait`, and so may be launched with
// programmatic stream serialisation.
#define GANTRY_IMAGE_PTX 8

// A cubin or fat binary, called like PTX.
#define GANTRY_IMAGE_CUBIN 16

// An AMDGPU code object. Unless foreign, the explicit arguments of `gantry_kernel_NAME` are the
// `GantryGrid` and, at offset 128, the argument block. Dynamic local memory follows the static.
// Large grids and partial groups run as several launches, as for PTX. A kernel with local memory
// keeps its first 128 bytes empty, so that nothing is at `NULL`; report sizes without them.
// A kernel may have faster entries, which a plugin may ignore. One with `.device` after its name
// needs every `GANTRY_PARAMETER_ADDRESS` to be zero or in coarse-grained memory. One that ends in
// `.small` takes only the smaller groups that its metadata states. A sub-group is a wave. The
// feature `generic=NAME`, such as `gfx11-generic`, names a processor whose code the device also runs.
#define GANTRY_IMAGE_AMDGPU 32

// A SPIR-V 1.0 module for the OpenCL environment. The entry `gantry_kernel_NAME` takes two
// pointers. The first is to constant memory, aligned to 128 bytes, that holds the `GantryGrid`
// and, at offset 128, the argument block. The second is to the dynamic local memory. A group's
// id is its `WorkgroupId` plus `first_group`, and its own size is the `WorkgroupSize`, so partial
// groups run as several launches. The device's compiler has to optimise the module, and needs:
// - `Physical64` addressing, in which the block's addresses are global or constant pointers;
// - the capabilities `Kernel`, `Addresses`, `Linkage`, `Int8`, `Int16`, `Int64`, `Vector16` and
//   `GenericPointer`, and the instructions of `OpenCL.std`;
// - `Float64`, `Int64Atomics` and `Float16`, for programs that use those features;
// - if `GantryTargetExtension` has `sub_group_sizes`, for programs that use sub-groups: SPIR-V 1.3,
//   with `SubgroupDispatch`, `GroupNonUniformBallot` and `GroupNonUniformShuffle`.
//
// Images and `printf` need nothing. `restrict` becomes `NoAlias` on the parameters of
// a function that the entry calls. A required group size becomes `LocalSize`, or `LocalSizeHint` if
// groups may be partial. Relaxed math becomes `FPFastMathMode`, and lifts `ContractionOff`.
#define GANTRY_IMAGE_SPIRV 64

// Unoptimised LLVM 22 bitcode for `spir64`, with Gantry's built-in functions linked in. A kernel
// keeps its name and parameters, which `GantryImage.kernels` places in the argument block. The
// address spaces are 0 private, 1 global, 2 constant, 3 local and 4 generic. The plugin supplies
// LLVM's target-independent intrinsics, and these functions:
// - `get_global_id`, `get_global_size`, `get_global_offset`, `get_local_id`, `get_local_size`,
//   `get_enqueued_local_size`, `get_group_id`, `get_num_groups`, `get_work_dim` and `barrier`,
//   mangled as in OpenCL C;
// - `__gantry_printf_buffer()`, which gives `GantryGrid.printf_buffer` as a global pointer.
//
// A sub-group is a run of work-items by their local linear ids. If `GantryTargetExtension` gives it
// more than one, the plugin also supplies these. Each value is a `uint`, and `lanes` is a bit mask
// of the work-items that make the call together:
// - `__gantry_active_lanes()`: the lanes that make this call together;
// - `__gantry_ballot(lanes, predicate)`: the lanes whose predicate is not zero;
// - `__gantry_shuffle(lanes, value, source)`: the value of the lane `source`;
// - `__gantry_sync_lanes(lanes)`: a barrier and a memory fence, with no result.
#define GANTRY_IMAGE_BITCODE 128

// What Intel's compiler makes of the SPIR-V image, with stateless addressing. The architecture is
// a device of `ocloc`, such as `skl`. The feature `ocloc=PATH` names that library, and `igc=PATH` the
// compiler that it opens. A sub-group is a thread, with 16 lanes unless a kernel requires 8 or 32.
#define GANTRY_IMAGE_ZEBIN 256

// One of clang's OpenMP images, unchanged and always foreign, that `GantryNativeImageExtension`
// has asked for.
#define GANTRY_IMAGE_NATIVE 512

// As `GANTRY_IMAGE_X86_OBJECT`, for AArch64. The architecture is `aarch64`.
#define GANTRY_IMAGE_AARCH64_OBJECT 1024

// The bytes of a scalar, vector, struct or sampler.
#define GANTRY_PARAMETER_VALUE 0

// A device address, or zero. For an image, more bytes follow it, and the whole is passed by value.
#define GANTRY_PARAMETER_ADDRESS 1

// An offset into the group's dynamic local memory.
#define GANTRY_PARAMETER_LOCAL 2

#define GANTRY_COPY_TO_DEVICE 1

#define GANTRY_COPY_TO_HOST 2

#define GANTRY_COPY_ON_DEVICE 3

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The one function that a plugin exports. It has no side effects, and returns a table that
// lives for ever, or null if the plugin cannot serve a host of this major version.
extern const struct GantryPlugin *gantry_plugin_query(uint32_t host_major);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GANTRY_PLUGIN_H */
