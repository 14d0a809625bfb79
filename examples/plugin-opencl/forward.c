// A Gantry plugin for a device with a compiler of its own. It forwards SPIR-V to the first device
// of another OpenCL driver, whose library FORWARD_DRIVER names. The driver needs OpenCL 2.1, or 3.0
// with SPIR-V, coarse-grained shared virtual memory and the generic address space.
//
// It trusts the driver's non-blocking calls not to wait. Intel's copies sometimes do, so a kernel
// that waits for the host can hang here; docs/plugins.md says how a full plugin avoids that.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <gantry_plugin.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ENTRY_PREFIX "gantry_kernel_"
#define SPIRV_MAGIC 0x07230203
#define SPIRV_HEADER_BYTES 20
#define POLL_NS 50000

typedef struct {
  char *name;
  cl_kernel entry;
  pthread_mutex_t arguments;  // an OpenCL kernel holds the arguments of one launch at a time
} Kernel;

typedef struct {
  cl_program program;
  size_t kernel_count;
  Kernel kernels[];
} Module;

typedef struct Operation {
  cl_event event;
  struct Operation *next;
} Operation;

typedef struct {
  cl_command_queue commands;
  pthread_mutex_t lock;
  Operation *oldest, **end;  // those that are not yet known to have completed
  uint64_t completed;
} Queue;

static const GantryHost *host;
// The driver's own functions. The ICD loader is left out, since it would load Gantry again.
static const cl_icd_dispatch *cl;
static cl_device_id device;
static cl_context context;

static GantryStatus fail(GantryStatus status, const char *cause) {
  host->set_error(cause);
  return status;
}

static GantryStatus no_memory(void) { return fail(GANTRY_OUT_OF_MEMORY, "there is not enough memory"); }

static GantryStatus check(cl_int code, const char *call) {
  if (code == CL_SUCCESS) return GANTRY_OK;
  if (code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE) return no_memory();
  char cause[96];
  snprintf(cause, sizeof cause, "the driver's %s gave error %d", call, code);
  return fail(GANTRY_FAILED, cause);
}

// The plugin and its device

// A number of up to 64 bits, or zero if the driver does not answer.
static uint64_t number(cl_device_info name) {
  uint64_t value = 0;
  cl->clGetDeviceInfo(device, name, sizeof value, &value, NULL);
  return value;
}

static int mentions(cl_device_info name, const char *word) {
  char text[16384] = "";
  cl->clGetDeviceInfo(device, name, sizeof text, text, NULL);
  return strstr(text, word) != NULL;
}

static GantryStatus init(const GantryHost *services, void **out_plugin, uint32_t *out_count) {
  host = services;
  if (host->abi_minor < 1) return fail(GANTRY_FAILED, "this Gantry lists no kernels with an image");
  const char *path = getenv("FORWARD_DRIVER");
  if (!path) return fail(GANTRY_FAILED, "set FORWARD_DRIVER to the library of an OpenCL driver");
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return fail(GANTRY_FAILED, dlerror());
  void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
  clIcdGetPlatformIDsKHR_fn list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
  cl_platform_id platform = NULL;
  if (!list || list(1, &platform, NULL) || !platform) return fail(GANTRY_FAILED, "the driver has no platform");
  cl = *(const cl_icd_dispatch **)platform;

  GantryStatus status = check(cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
  if (status != GANTRY_OK) return status;
  if (!mentions(CL_DEVICE_IL_VERSION, "SPIR-V")) return fail(GANTRY_FAILED, "the driver takes no SPIR-V");
  // Kernels get their pointers as plain addresses inside the argument block.
  if (!number(CL_DEVICE_SVM_CAPABILITIES)) return fail(GANTRY_FAILED, "the driver has no shared virtual memory");
  *out_count = 1;
  return GANTRY_OK;
}

static GantryStatus fini(void *plugin_or_device) { return GANTRY_OK; }

static GantryStatus describe(void *plugin, uint32_t index, GantryDeviceInfo *info) {
  static char name[256], vendor[256], version[256];
  size_t extents[3] = {0};
  cl->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
  cl->clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof vendor, vendor, NULL);
  cl->clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version, version, NULL);
  cl->clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof extents, extents, NULL);
  info->name = name;
  info->vendor = vendor;
  info->driver_version = version;
  info->architecture = "spirv";
  info->kind = number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU ? GANTRY_DEVICE_GPU : GANTRY_DEVICE_ACCELERATOR;
  info->image_kinds = GANTRY_IMAGE_SPIRV;
  if (mentions(CL_DEVICE_EXTENSIONS, "cl_khr_fp64")) info->capabilities |= GANTRY_CAN_FP64;
  info->memory_bytes = number(CL_DEVICE_GLOBAL_MEM_SIZE);
  info->max_allocation_bytes = number(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  info->local_memory_bytes = number(CL_DEVICE_LOCAL_MEM_SIZE);
  info->vendor_id = number(CL_DEVICE_VENDOR_ID);
  info->compute_units = number(CL_DEVICE_MAX_COMPUTE_UNITS);
  info->max_group_size = number(CL_DEVICE_MAX_WORK_GROUP_SIZE);
  for (int axis = 0; axis < 3; axis++) info->max_group_extent[axis] = extents[axis];
  return GANTRY_OK;
}

static const void *find_extension(void *plugin, uint32_t index, GantryExtensionId id) {
  static GantryTargetExtension target = {.struct_size = sizeof target};
  static GantryLanguageExtension language = {.struct_size = sizeof language};
  switch (id) {
  case GANTRY_EXTENSION_TARGET:
    if (number(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
      target.flags = GANTRY_TARGET_CAN_DIVIDE_EXACTLY;
    return &target;
  case GANTRY_EXTENSION_LANGUAGE:
    if (!mentions(CL_DEVICE_EXTENSIONS, "cl_khr_fp16")) language.declined = GANTRY_DECLINE_FP16;
    if (mentions(CL_DEVICE_VENDOR, "Intel")) language.option_prefixes = "-cl-intel-";
    return &language;
  default:
    return NULL;
  }
}

static GantryStatus device_init(void *plugin, uint32_t index, const void *token, void **out_device) {
  cl_int code;
  context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, &code);
  return check(code, "clCreateContext");
}

// Memory

static GantryStatus allocate(void *state, GantryMemoryKind kind, uint64_t size, uint64_t *out) {
  *out = (uintptr_t)cl->clSVMAlloc(context, CL_MEM_READ_WRITE, size, GANTRY_MEMORY_ALIGNMENT);
  return *out ? GANTRY_OK : no_memory();
}

static GantryStatus release(void *state, GantryMemoryKind kind, uint64_t size, uint64_t address) {
  cl->clSVMFree(context, (void *)address);
  return GANTRY_OK;
}

// Images

static GantryStatus unload_image(void *state, void *handle) {
  Module *module = handle;
  for (Kernel *kernel = module->kernels; kernel < module->kernels + module->kernel_count; kernel++) {
    if (kernel->entry) cl->clReleaseKernel(kernel->entry);
    free(kernel->name);
  }
  if (module->program) cl->clReleaseProgram(module->program);
  free(module);
  return GANTRY_OK;
}

static GantryStatus build(Module *module, const GantryImage *image) {
  GantryBytes code = image->parts[0];
  // Some drivers read whatever they are given.
  if (code.size < SPIRV_HEADER_BYTES || memcmp(code.data, &(uint32_t){SPIRV_MAGIC}, 4))
    return fail(GANTRY_FAILED, "the image is no SPIR-V");
  cl_int result;
  module->program = cl->clCreateProgramWithIL(context, code.data, code.size, &result);
  if (result) return check(result, "clCreateProgramWithIL");
  result = cl->clBuildProgram(module->program, 1, &device, image->options, NULL, NULL);

  size_t size = 0;
  cl->clGetProgramBuildInfo(module->program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (!log) return no_memory();
  cl->clGetProgramBuildInfo(module->program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  image->log(image->log_user, log);
  free(log);
  return check(result, "clBuildProgram");
}

static GantryStatus create_kernel(Kernel *kernel, cl_program program, const char *name) {
  if (asprintf(&kernel->name, ENTRY_PREFIX "%s", name) < 0) {
    kernel->name = NULL;
    return no_memory();
  }
  cl_int code;
  pthread_mutex_init(&kernel->arguments, NULL);
  kernel->entry = cl->clCreateKernel(program, kernel->name, &code);
  return check(code, "clCreateKernel");
}

static GantryStatus load_image(void *state, const GantryImage *image, void **out_module) {
  Module *module = *out_module = calloc(1, sizeof *module + image->kernel_count * sizeof(Kernel));
  if (!module) return no_memory();
  module->kernel_count = image->kernel_count;
  GantryStatus status = build(module, image);
  for (size_t i = 0; status == GANTRY_OK && i < image->kernel_count; i++)
    status = create_kernel(&module->kernels[i], module->program, image->kernels[i].name);
  if (status != GANTRY_OK) unload_image(state, module);
  return status;
}

static uint64_t kernel_number(const Kernel *kernel, cl_kernel_work_group_info name) {
  uint64_t value = 0;
  cl->clGetKernelWorkGroupInfo(kernel->entry, device, name, sizeof value, &value, NULL);
  return value;
}

static GantryStatus find_kernel(void *state, void *handle, const char *name, GantryKernelInfo *info) {
  Module *module = handle;
  for (Kernel *kernel = module->kernels; kernel < module->kernels + module->kernel_count; kernel++) {
    if (strcmp(kernel->name + strlen(ENTRY_PREFIX), name)) continue;
    info->handle = kernel;
    info->static_local_bytes = kernel_number(kernel, CL_KERNEL_LOCAL_MEM_SIZE);
    info->max_group_size = kernel_number(kernel, CL_KERNEL_WORK_GROUP_SIZE);
    info->group_multiple = kernel_number(kernel, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    return GANTRY_OK;
  }
  return fail(GANTRY_NOT_FOUND, "the image has no such kernel");
}

// Queues

static GantryStatus queue_create(void *state, uint32_t flags, void **out_queue) {
  Queue *queue = *out_queue = calloc(1, sizeof *queue);
  if (!queue) return no_memory();
  cl_int code;
  pthread_mutex_init(&queue->lock, NULL);
  queue->end = &queue->oldest;
  queue->commands = cl->clCreateCommandQueueWithProperties(context, device, NULL, &code);
  if (code) free(queue);
  return check(code, "clCreateCommandQueueWithProperties");
}

static GantryStatus queue_destroy(void *state, void *handle) {
  Queue *queue = handle;
  cl->clReleaseCommandQueue(queue->commands);
  free(queue);
  return GANTRY_OK;
}

// Counts an operation if the driver has taken it, and frees it otherwise.
static GantryStatus add(Queue *queue, Operation *operation, GantryStatus status) {
  if (status != GANTRY_OK) {
    free(operation);
    return status;
  }
  pthread_mutex_lock(&queue->lock);
  *queue->end = operation;
  queue->end = &operation->next;
  pthread_mutex_unlock(&queue->lock);
  return GANTRY_OK;
}

// A buffer with the grid, then the argument block.
static cl_mem new_block(const GantryLaunch *launch, cl_int *out_code) {
  size_t size = sizeof(GantryGrid) + launch->arguments_size;
  uint8_t bytes[size];
  memcpy(bytes, launch->grid, sizeof(GantryGrid));
  memcpy(bytes + sizeof(GantryGrid), launch->arguments, launch->arguments_size);
  return cl->clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, size, bytes, out_code);
}

// The driver cannot see the addresses in the block, and has to be told which memory is in use.
static cl_int name_memory(cl_kernel entry, const GantryLaunch *launch) {
  uint64_t addresses[launch->pointer_count + 1];
  size_t count = 0;
  for (size_t i = 0; i < launch->pointer_count; i++) {
    memcpy(&addresses[count], launch->arguments + launch->pointer_offsets[i], sizeof *addresses);
    if (addresses[count]) count++;
  }
  if (launch->grid->printf_buffer) addresses[count++] = launch->grid->printf_buffer;
  if (!count) return CL_SUCCESS;
  return cl->clSetKernelExecInfo(entry, CL_KERNEL_EXEC_INFO_SVM_PTRS, count * sizeof *addresses, addresses);
}

static GantryStatus run(void *handle, const GantryLaunch *launch) {
  Queue *queue = handle;
  Kernel *kernel = launch->kernel;
  Operation *operation = calloc(1, sizeof *operation);
  if (!operation) return no_memory();
  const GantryGrid *grid = launch->grid;
  size_t global[3] = {grid->global_size[0], grid->global_size[1], grid->global_size[2]};
  size_t local[3] = {grid->local_size[0], grid->local_size[1], grid->local_size[2]};
  // OpenCL refuses a local argument of no bytes.
  size_t local_bytes = launch->dynamic_local_bytes ? launch->dynamic_local_bytes : 1;

  cl_int code;
  cl_mem block = new_block(launch, &code);
  pthread_mutex_lock(&kernel->arguments);
  if (!code) code = cl->clSetKernelArg(kernel->entry, 0, sizeof block, &block);
  if (!code) code = cl->clSetKernelArg(kernel->entry, 1, local_bytes, NULL);
  if (!code) code = name_memory(kernel->entry, launch);
  if (!code)
    code = cl->clEnqueueNDRangeKernel(queue->commands, kernel->entry, 3, NULL, global, local, 0, NULL,
                                      &operation->event);
  pthread_mutex_unlock(&kernel->arguments);
  if (block) cl->clReleaseMemObject(block);
  return add(queue, operation, check(code, "launch"));
}

static GantryStatus copy(void *handle, const GantryCopy *what) {
  Queue *queue = handle;
  Operation *operation = calloc(1, sizeof *operation);
  if (!operation) return no_memory();
  cl_int code = cl->clEnqueueSVMMemcpy(queue->commands, CL_FALSE, (void *)what->destination.address,
                                       (const void *)what->source.address, what->row_bytes, 0, NULL,
                                       &operation->event);
  return add(queue, operation, check(code, "clEnqueueSVMMemcpy"));
}

// Counts the operations that have completed. Returns the status of the next, which is negative if it failed.
static cl_int collect(Queue *queue, uint64_t *out_completed) {
  cl_int status = CL_COMPLETE;
  pthread_mutex_lock(&queue->lock);
  for (Operation *oldest; (oldest = queue->oldest); queue->completed++) {
    cl_int code = cl->clGetEventInfo(oldest->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (code) status = code;
    if (status != CL_COMPLETE) break;
    queue->oldest = oldest->next;
    if (!queue->oldest) queue->end = &queue->oldest;
    cl->clReleaseEvent(oldest->event);
    free(oldest);
  }
  *out_completed = queue->completed;
  pthread_mutex_unlock(&queue->lock);
  return status;
}

// OpenCL has no wait with a timeout, so this polls.
static GantryStatus await(void *handle, uint64_t target, uint64_t timeout_ns, uint32_t flags,
                          uint64_t *out_completed) {
  Queue *queue = handle;
  cl_int status = cl->clFlush(queue->commands);
  for (uint64_t waited = 0; status >= 0; waited += POLL_NS) {
    status = collect(queue, out_completed);
    if (status >= 0 && (*out_completed >= target || waited >= timeout_ns)) return GANTRY_OK;
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
  }
  check(status, "queue");
  // Nothing says that the driver has stopped the rest of its work.
  return GANTRY_DEVICE_HUNG;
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
    .queue_create = queue_create,
    .queue_destroy = queue_destroy,
    .run = run,
    .copy = copy,
    .wait = await,
    .find_extension = find_extension,
};

const GantryPlugin *gantry_plugin_query(uint32_t host_major) {
  return host_major == GANTRY_ABI_MAJOR ? &hooks : NULL;
}
