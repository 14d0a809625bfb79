//! `cl_khr_command_buffer` and `cl_khr_command_buffer_mutable_dispatch`: a command buffer's life.

mod arguments;
mod launch;
mod transfer;

use std::ffi::c_void;

use opencl_sys::*;

use crate::boundary::{Answered, Handle, Handles, Info, Object, Properties, Ref, entry_point};
use crate::error::{Result, refuse, require};
use crate::objects::{CommandBuffer, Enqueue, Events, Queue};
use arguments::QueuesAndBuffer;

/// `opencl-sys` 0.6.5 has a wrong value for this.
const CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR: u64 = 0x12B7;

const ALL_FLAGS: cl_command_buffer_flags_khr =
    CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
const ALL_ASSERTS: cl_mutable_dispatch_asserts_khr =
    CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR;
const ALL_FIELDS: cl_mutable_dispatch_fields_khr = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

/// The entry point of this name, or null.
pub(crate) fn extension_function(name: &[u8]) -> *mut c_void {
    match name {
        b"clCreateCommandBufferKHR" => clCreateCommandBufferKHR as _,
        b"clRetainCommandBufferKHR" => clRetainCommandBufferKHR as _,
        b"clReleaseCommandBufferKHR" => clReleaseCommandBufferKHR as _,
        b"clFinalizeCommandBufferKHR" => clFinalizeCommandBufferKHR as _,
        b"clEnqueueCommandBufferKHR" => clEnqueueCommandBufferKHR as _,
        b"clGetCommandBufferInfoKHR" => clGetCommandBufferInfoKHR as _,
        b"clCommandBarrierWithWaitListKHR" => transfer::clCommandBarrierWithWaitListKHR as _,
        b"clCommandCopyBufferKHR" => transfer::clCommandCopyBufferKHR as _,
        b"clCommandCopyBufferRectKHR" => transfer::clCommandCopyBufferRectKHR as _,
        b"clCommandCopyBufferToImageKHR" => transfer::clCommandCopyBufferToImageKHR as _,
        b"clCommandCopyImageKHR" => transfer::clCommandCopyImageKHR as _,
        b"clCommandCopyImageToBufferKHR" => transfer::clCommandCopyImageToBufferKHR as _,
        b"clCommandFillBufferKHR" => transfer::clCommandFillBufferKHR as _,
        b"clCommandFillImageKHR" => transfer::clCommandFillImageKHR as _,
        b"clCommandSVMMemcpyKHR" => transfer::clCommandSVMMemcpyKHR as _,
        b"clCommandSVMMemFillKHR" => transfer::clCommandSVMMemFillKHR as _,
        b"clCommandNDRangeKernelKHR" => launch::clCommandNDRangeKernelKHR as _,
        b"clUpdateMutableCommandsKHR" => launch::clUpdateMutableCommandsKHR as _,
        b"clGetMutableCommandInfoKHR" => launch::clGetMutableCommandInfoKHR as _,
        _ => std::ptr::null_mut(),
    }
}

/// The answer to one of the extensions' device queries, which are all bit fields.
pub(super) fn device_capability(name: cl_device_info) -> Option<cl_bitfield> {
    match name {
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => Some(
            CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR,
        ),
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => Some(Queue::SUPPORTED_FLAGS),
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => Some(0),
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => Some(ALL_FIELDS),
        _ => None,
    }
}

/// The value of a bit field in a property list, if it is there. It may have only the `known` bits.
fn bit_field(properties: &[u64], name: u64, known: cl_bitfield) -> Result<Option<cl_bitfield>> {
    let pairs = Properties::pairs(properties, CL_INVALID_VALUE)?;
    let value = pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
    let unknown = value.unwrap_or(0) & !known;
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "property {name:#x} has the unknown bits {unknown:#x}"
    );
    Ok(value)
}

#[entry_point(clCreateCommandBufferKHR, errcode)]
fn create(queues: Handles<Queue>, properties: Properties) -> Result<Ref<CommandBuffer>> {
    const FLAGS: u64 = CL_COMMAND_BUFFER_FLAGS_KHR;
    const ASSERTS: u64 = CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR;
    let Some(queue) = only_queue(&queues)? else {
        refuse!(CL_INVALID_VALUE, "queues is empty");
    };
    let properties = properties.with_names_among(&[FLAGS, ASSERTS])?;
    let flags = bit_field(&properties, FLAGS, ALL_FLAGS)?.unwrap_or(0);
    let asserts = bit_field(&properties, ASSERTS, ALL_ASSERTS)?.unwrap_or(0);
    Ok(CommandBuffer::new(queue, properties, flags, asserts))
}

fn only_queue(queues: &Handles<Queue>) -> Result<Option<&Object<Queue>>> {
    let mut given = queues.iter()?;
    let count = given.len();
    require!(
        count <= 1,
        CL_INVALID_VALUE,
        "num_queues is {count}, but a command buffer has one queue"
    );
    given.next().transpose()
}

#[entry_point(clRetainCommandBufferKHR)]
fn retain(command_buffer: Handle<CommandBuffer>) -> Result<()> {
    command_buffer.retain()
}

#[entry_point(clReleaseCommandBufferKHR)]
fn release(command_buffer: Handle<CommandBuffer>) -> Result<()> {
    command_buffer.release()
}

#[entry_point(clFinalizeCommandBufferKHR)]
fn finalize(command_buffer: Handle<CommandBuffer>) -> Result<()> {
    command_buffer.get()?.finalize()
}

#[entry_point(clEnqueueCommandBufferKHR)]
fn enqueue(subject: QueuesAndBuffer, events: Events) -> Result<()> {
    let buffer = subject.command_buffer.get()?;
    match buffer.state() {
        CL_COMMAND_BUFFER_STATE_RECORDING_KHR => refuse!(
            CL_INVALID_OPERATION,
            "command_buffer has not been finalized"
        ),
        CL_COMMAND_BUFFER_STATE_FINALIZED_KHR => refuse!(
            CL_INVALID_OPERATION,
            "a kernel in command_buffer has an argument that has not been set"
        ),
        _ => {}
    }
    let own = &*buffer.queue;
    let queue = only_queue(&subject.queues)?.unwrap_or(own);
    own.context.require_same(&queue.context, "queues[0]")?;
    require!(
        queue.device.is(&own.device),
        CL_INVALID_DEVICE,
        "queues[0] belongs to another device than the queue that command_buffer was created with"
    );
    Enqueue::of(CL_COMMAND_COMMAND_BUFFER_KHR, buffer.recording.command()?).submit(queue, &events)
}

#[entry_point(clGetCommandBufferInfoKHR)]
fn get_info(
    command_buffer: Handle<CommandBuffer>,
    param_name: cl_uint,
    info: Info,
) -> Result<Answered> {
    let buffer = command_buffer.get()?;
    match param_name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => info.value::<cl_uint>(1),
        CL_COMMAND_BUFFER_QUEUES_KHR => info.handle(buffer.queue.handle()),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => info.value(buffer.reference_count()),
        CL_COMMAND_BUFFER_STATE_KHR => info.value(buffer.state()),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => info.array(&buffer.properties),
        CL_COMMAND_BUFFER_CONTEXT_KHR => info.handle(buffer.queue.context.handle()),
        _ => info.unknown(param_name),
    }
}
