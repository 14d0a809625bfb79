/* What the tests need of cl_khr_command_buffer 0.9.8 and its mutable dispatch, which older headers
 * lack or declare differently. */
#include "support.h"

typedef struct command_buffer *CommandBuffer;
typedef struct mutable_command *MutableCommand;

enum { BUFFER_FLAGS = 0x1293, SIMULTANEOUS_USE = 1, MUTABLE = 2, INVALID_MUTABLE_COMMAND = -1141 };

typedef struct {
    cl_uint index;
    size_t size;
    const void *value;
} NewArgument;

typedef struct {
    MutableCommand command;
    cl_uint argument_count, svm_count, info_count, dimensions;
    const NewArgument *arguments, *svm_arguments;
    const void *infos;
    const size_t *offset, *global, *local;
} Update;

#define FUNCTION(result, name, ...)                                                            \
    ((result(*)(__VA_ARGS__))clGetExtensionFunctionAddressForPlatform(                         \
        INFO(cl_platform_id, clGetDeviceInfo, device, CL_DEVICE_PLATFORM), "cl" #name "KHR"))
/* Looked up once for each place that uses it. */
#define CACHED(result, name, ...)                           \
    ({                                                      \
        static result (*found_)(__VA_ARGS__);               \
        found_ ?: (found_ = FUNCTION(result, name, __VA_ARGS__)); \
    })
#define RECORDER(name, ...)                                                                    \
    CACHED(cl_int, Command##name, CommandBuffer, cl_command_queue, const cl_ulong *, __VA_ARGS__, \
           cl_uint, const cl_uint *, cl_uint *, MutableCommand *)
typedef const size_t *Sizes;

#define create_command_buffer CACHED(CommandBuffer, CreateCommandBuffer, cl_uint, cl_command_queue *, const cl_ulong *, cl_int *)
#define finalize_command_buffer CACHED(cl_int, FinalizeCommandBuffer, CommandBuffer)
#define release_command_buffer CACHED(cl_int, ReleaseCommandBuffer, CommandBuffer)
#define enqueue_command_buffer CACHED(cl_int, EnqueueCommandBuffer, cl_uint, cl_command_queue *, CommandBuffer, cl_uint, const cl_event *, cl_event *)
#define update_commands CACHED(cl_int, UpdateMutableCommands, CommandBuffer, cl_uint, const cl_uint *, const Update *const *)
#define record_kernel RECORDER(NDRangeKernel, cl_kernel, cl_uint, Sizes, Sizes, Sizes)
#define record_copy RECORDER(CopyBuffer, cl_mem, cl_mem, size_t, size_t, size_t)
#define record_copy_rectangle RECORDER(CopyBufferRect, cl_mem, cl_mem, Sizes, Sizes, Sizes, size_t, size_t, size_t, size_t)
#define record_fill RECORDER(FillBuffer, cl_mem, const void *, size_t, size_t, size_t)
#define record_fill_image RECORDER(FillImage, cl_mem, const void *, Sizes, Sizes)
#define record_svm_copy RECORDER(SVMMemcpy, void *, const void *, size_t)
#define record_svm_fill RECORDER(SVMMemFill, void *, const void *, size_t, size_t)

/* The last arguments of a recorded command that has no sync points and no handle. */
#define UNNAMED 0, NULL, NULL, NULL

static inline CommandBuffer new_command_buffer(cl_command_queue on)
{
    const cl_ulong properties[] = {BUFFER_FLAGS, SIMULTANEOUS_USE | MUTABLE, 0};
    return NEW(create_command_buffer(1, &on, properties, &err));
}

/* A one-dimensional launch; the runtime chooses the local size. */
static inline MutableCommand record_launch(CommandBuffer recording, cl_kernel kernel, size_t global)
{
    MutableCommand command;
    CL(record_kernel(recording, NULL, NULL, kernel, 1, NULL, &global, NULL, 0, NULL, NULL, &command));
    return command;
}

static inline void replay(CommandBuffer recording)
{
    CL(enqueue_command_buffer(0, NULL, recording, 0, NULL, NULL));
}

static inline cl_int update(CommandBuffer recording, Update change)
{
    return update_commands(recording, 1, (cl_uint[]){0}, (const Update *[]){&change});
}

#define UPDATE_ARG(recording, handle, index, value)                     \
    CL(update(recording, (Update){.command = handle, .argument_count = 1, \
                                  .arguments = &(NewArgument){index, sizeof(value), &(value)}}))
