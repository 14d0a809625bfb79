// A complete Gantry plugin on the C header alone.
//
// Its device has memory of its own, and runs host code on the calling thread, so an operation
// has completed when its hook returns. It serves OpenCL, and OpenMP programs built by clang.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gantry_plugin.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xmmintrin.h>

#ifdef __aarch64__
#define ARCHITECTURE "aarch64"
#define HOST_OBJECT GANTRY_IMAGE_AARCH64_OBJECT
#else
#define ARCHITECTURE "x86-64"
#define HOST_OBJECT GANTRY_IMAGE_X86_OBJECT
#endif

#define MAX_PARAMETERS 256
#define DEFAULT_FLOAT_MODE 0x1f80

typedef struct Kernel {
  const GantryObjectKernel *compiled;  // from Gantry's compiler, or
  void *foreign;                       // from clang
  struct Kernel *next;
} Kernel;

typedef struct {
  void *object, *library;  // one of them, by the image's kind
  Kernel *_Atomic kernels;
} Module;

typedef struct {
  _Atomic uint64_t completed;
} Queue;

static const GantryHost *host;

static GantryStatus fail(GantryStatus status, const char *cause) {
  host->set_error(cause);
  return status;
}

static GantryStatus no_memory(void) { return fail(GANTRY_OUT_OF_MEMORY, "the host is out of memory"); }

static size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

static void *aligned(size_t size) {
  return aligned_alloc(GANTRY_MEMORY_ALIGNMENT, round_up(size + 1, GANTRY_MEMORY_ALIGNMENT));
}

// The plugin and its device

static GantryStatus init(const GantryHost *services, void **out_plugin, uint32_t *out_count) {
  host = services;
  *out_count = 1;
  return GANTRY_OK;
}

static GantryStatus fini(void *plugin_or_device) { return GANTRY_OK; }

static GantryStatus describe(void *plugin, uint32_t index, GantryDeviceInfo *info) {
  info->name = "Serial example";
  info->vendor = "Gantry";
  info->architecture = ARCHITECTURE;
  info->kind = GANTRY_DEVICE_ACCELERATOR;
  info->capabilities = GANTRY_CAN_KEEP_ADDRESSES | GANTRY_CAN_RUN_PARTIAL_GROUPS | GANTRY_CAN_FP64;
  info->image_kinds = HOST_OBJECT | GANTRY_IMAGE_SHARED_OBJECT;
  info->memory_bytes = 1 << 30;
  info->local_memory_bytes = 64 << 10;
  info->max_group_size = 1024;
  return GANTRY_OK;
}

static GantryStatus device_init(void *plugin, uint32_t index, const void *token, void **out_device) {
  return GANTRY_OK;
}

// Memory

static GantryStatus allocate(void *device, GantryMemoryKind kind, uint64_t size, uint64_t *out) {
  *out = (uintptr_t)aligned(size);
  return *out ? GANTRY_OK : no_memory();
}

static GantryStatus release(void *device, GantryMemoryKind kind, uint64_t size, uint64_t address) {
  free((void *)address);
  return GANTRY_OK;
}

// Images

static GantryStatus open_library(GantryBytes bytes, void **out_library) {
  int file = memfd_create("image", MFD_CLOEXEC);
  if (file < 0) return fail(GANTRY_FAILED, "no file can be made for the image");
  // dlopen would take a later file of this number for the same one. So the path also spells the
  // inode number, in bits of "./" and "/".
  struct stat about = {0};
  fstat(file, &about);
  char path[192] = "/proc/self/fd/";
  for (ino_t bits = about.st_ino; bits; bits >>= 1) strcat(path, bits & 1 ? "./" : "/");
  sprintf(path + strlen(path), "%d", file);
  int is_written = write(file, bytes.data, bytes.size) == (ssize_t)bytes.size;
  if (is_written) *out_library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  close(file);
  if (!is_written) return no_memory();
  return *out_library ? GANTRY_OK : fail(GANTRY_FAILED, dlerror());
}

static GantryStatus load_image(void *device, const GantryImage *image, void **out_module) {
  Module *module = *out_module = calloc(1, sizeof *module);
  if (!module) return no_memory();
  GantryBytes bytes = image->parts[0];
  GantryStatus status = image->kind == HOST_OBJECT
                            ? host->object_load(bytes.data, bytes.size, &module->object)
                            : open_library(bytes, &module->library);
  if (status != GANTRY_OK) free(module);
  return status;
}

static GantryStatus unload_image(void *device, void *handle) {
  Module *module = handle;
  for (Kernel *kernel = module->kernels, *next; kernel; kernel = next) {
    next = kernel->next;
    free(kernel);
  }
  if (module->object) host->object_unload(module->object);
  if (module->library) dlclose(module->library);
  free(module);
  return GANTRY_OK;
}

static GantryStatus find_global(void *device, void *handle, const char *name, uint64_t *out_address,
                                uint64_t *out_size) {
  Module *module = handle;
  void *address = module->object ? host->object_symbol(module->object, name, out_size)
                                 : dlsym(module->library, name);
  if (!address) return fail(GANTRY_NOT_FOUND, "the image has no such name");
  Dl_info info;
  ElfW(Sym) *symbol = NULL;
  if (module->library && dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
    *out_size = symbol->st_size;
  *out_address = (uintptr_t)address;
  return GANTRY_OK;
}

static GantryStatus find_kernel(void *device, void *handle, const char *name, GantryKernelInfo *info) {
  Module *module = handle;
  char *symbol;
  if (asprintf(&symbol, module->object ? "__gantry_kernel_%s" : "%s", name) < 0) return no_memory();
  uint64_t address, size;
  GantryStatus status = find_global(device, module, symbol, &address, &size);
  free(symbol);
  if (status != GANTRY_OK) return status;

  Kernel *kernel = info->handle = calloc(1, sizeof *kernel);
  if (!kernel) return no_memory();
  if (module->object) {
    kernel->compiled = (const GantryObjectKernel *)address;
    info->static_local_bytes = kernel->compiled->static_local_bytes;
    info->group_multiple = kernel->compiled->lanes;
  } else {
    kernel->foreign = (void *)address;
  }
  kernel->next = atomic_exchange(&module->kernels, kernel);
  return GANTRY_OK;
}

// Running kernels

static GantryStatus run_compiled(const GantryObjectKernel *kernel, const GantryLaunch *launch) {
  const GantryGrid *grid = launch->grid;
  size_t items = round_up(grid->local_size[0], kernel->lanes) * grid->local_size[1] * grid->local_size[2];
  size_t argument_bytes = round_up(launch->arguments_size, GANTRY_MEMORY_ALIGNMENT);
  size_t local_bytes = round_up(launch->dynamic_local_bytes, GANTRY_MEMORY_ALIGNMENT);
  size_t workspace_bytes = kernel->group_bytes + kernel->item_bytes * items;
  uint8_t *arguments = aligned(argument_bytes + local_bytes + workspace_bytes);
  if (!arguments) return no_memory();
  memcpy(arguments, launch->arguments, launch->arguments_size);
  uint8_t *local = arguments + argument_bytes;

  unsigned callers_mode = _mm_getcsr();
  _mm_setcsr(DEFAULT_FLOAT_MODE);
  for (uint64_t z = 0; z < grid->group_count[2]; z++) {
    for (uint64_t y = 0; y < grid->group_count[1]; y++) {
      GantryGroupRun row = {.first = {0, y, z}, .count = grid->group_count[0]};
      kernel->entry(arguments, grid, &row, local, local + local_bytes);
    }
  }
  _mm_setcsr(callers_mode);
  free(arguments);
  return GANTRY_OK;
}

// Six parameters go in registers and the rest on the stack, where surplus ones do no harm.
static GantryStatus run_foreign(void *function, const GantryLaunch *launch) {
  typedef struct { uint64_t words[MAX_PARAMETERS - 6]; } Rest;
  typedef void Function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, Rest);
  struct { uint64_t first[6]; Rest rest; } all = {0};
  if (launch->arguments_size > sizeof all) return fail(GANTRY_FAILED, "it has too many parameters");
  memcpy(&all, launch->arguments, launch->arguments_size);
  const uint64_t *first = all.first;
  ((Function *)function)(first[0], first[1], first[2], first[3], first[4], first[5], all.rest);
  return GANTRY_OK;
}

// Queues

static GantryStatus queue_create(void *device, uint32_t flags, void **out_queue) {
  *out_queue = calloc(1, sizeof(Queue));
  return *out_queue ? GANTRY_OK : no_memory();
}

static GantryStatus queue_destroy(void *device, void *queue) {
  free(queue);
  return GANTRY_OK;
}

static GantryStatus run(void *queue, const GantryLaunch *launch) {
  const Kernel *kernel = launch->kernel;
  GantryStatus status = kernel->compiled ? run_compiled(kernel->compiled, launch)
                                         : run_foreign(kernel->foreign, launch);
  if (status == GANTRY_OK) ((Queue *)queue)->completed++;
  return status;
}

static GantryStatus copy(void *queue, const GantryCopy *what) {
  memcpy((void *)what->destination.address, (const void *)what->source.address, what->row_bytes);
  ((Queue *)queue)->completed++;
  return GANTRY_OK;
}

static GantryStatus await(void *queue, uint64_t target, uint64_t timeout_ns, uint32_t flags,
                          uint64_t *out_completed) {
  *out_completed = ((Queue *)queue)->completed;
  return GANTRY_OK;
}

static const GantryPlugin hooks = {
    .struct_size = sizeof hooks,
    .abi_major = GANTRY_ABI_MAJOR,
    .abi_minor = GANTRY_ABI_MINOR,
    .init = init,
    .fini = fini,
    .device_describe = describe,
    .device_init = device_init,
    .device_fini = fini,
    .allocate = allocate,
    .free = release,
    .load_image = load_image,
    .unload_image = unload_image,
    .find_kernel = find_kernel,
    .find_global = find_global,  // optional, but OpenMP's variables need it
    .queue_create = queue_create,
    .queue_destroy = queue_destroy,
    .run = run,
    .copy = copy,
    .wait = await,
};

const GantryPlugin *gantry_plugin_query(uint32_t host_major) {
  return host_major == GANTRY_ABI_MAJOR ? &hooks : NULL;
}
