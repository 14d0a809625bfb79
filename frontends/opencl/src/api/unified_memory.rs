//! `cl_intel_unified_shared_memory`. Its copies and fills are those of shared virtual memory.

use gantry_core::Users;
use gantry_core::abi::GANTRY_MEMORY_ALIGNMENT;
use opencl_sys::*;

use super::memory::check_migration_flags;
use super::shared_memory::{copy_pointers, fill_pointer, fill_with, svm_queue};
use crate::boundary::{
    Answered, Bytes, Handle, Info, Object, Properties, UserPointer, entry_point,
};
use crate::error::{Result, refuse, require};
use crate::objects::{Context, Device, Enqueue, Events, Ownership, Queue, Unified};

/// The name of a property serves as that of a query, which is narrower.
const FLAGS_QUERY: cl_uint = CL_MEM_ALLOC_FLAGS_INTEL as cl_uint;
const PLACEMENTS: cl_mem_alloc_flags_intel =
    CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

#[entry_point(clHostMemAllocINTEL, errcode)]
fn allocate_on_host(
    context: Handle<Context>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<UserPointer> {
    allocate(
        context.get()?,
        Ownership::Host,
        None,
        &properties,
        size,
        alignment,
    )
}

#[entry_point(clDeviceMemAllocINTEL, errcode)]
fn allocate_on_device(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<UserPointer> {
    let (context, device) = (context.get()?, Some(device.get()?));
    allocate(
        context,
        Ownership::Device,
        device,
        &properties,
        size,
        alignment,
    )
}

#[entry_point(clSharedMemAllocINTEL, errcode)]
fn allocate_shared(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<UserPointer> {
    let context = context.get()?;
    let device = (!device.is_null()).then(|| device.get()).transpose()?;
    allocate(
        context,
        Ownership::Shared,
        device,
        &properties,
        size,
        alignment,
    )
}

fn allocate(
    context: &Context,
    ownership: Ownership,
    device: Option<&Object<Device>>,
    properties: &Properties,
    size: usize,
    alignment: cl_uint,
) -> Result<UserPointer> {
    context.require_extension("cl_intel_unified_shared_memory")?;
    if let Some(device) = device {
        context.require_device(device)?;
        require!(
            device.has_unified_memory(),
            CL_INVALID_OPERATION,
            "{} does not support unified shared memory",
            device.core
        );
        let limit = device.info().max_allocation_bytes;
        require!(
            size as u64 <= limit,
            CL_INVALID_BUFFER_SIZE,
            "a size of {size} bytes exceeds CL_DEVICE_MAX_MEM_ALLOC_SIZE, {limit}"
        );
    }
    require!(
        alignment == 0 || alignment.is_power_of_two(),
        CL_INVALID_VALUE,
        "alignment is {alignment}, not a power of two"
    );
    let unified = Unified {
        ownership,
        device: device.map(Object::share),
        flags: allocation_flags(ownership, properties)?,
        users: Users::default(),
    };
    context.check_allocation_size(size, CL_INVALID_BUFFER_SIZE)?;
    context.allocate_unified(unified, size, GANTRY_MEMORY_ALIGNMENT.max(alignment.into()))
}

/// All of them are hints.
fn allocation_flags(ownership: Ownership, properties: &Properties) -> Result<cl_bitfield> {
    let flags = match Properties::pairs(&properties.to_vec(), CL_INVALID_PROPERTY)?[..] {
        [] => 0,
        [(CL_MEM_ALLOC_FLAGS_INTEL, flags)] => flags,
        _ => refuse!(
            CL_INVALID_PROPERTY,
            "properties holds another name than CL_MEM_ALLOC_FLAGS_INTEL"
        ),
    };
    let placements = if ownership == Ownership::Shared {
        PLACEMENTS
    } else {
        0
    };
    require!(
        flags & !(CL_MEM_ALLOC_WRITE_COMBINED_INTEL | placements) == 0
            && flags & PLACEMENTS != PLACEMENTS,
        CL_INVALID_PROPERTY,
        "CL_MEM_ALLOC_FLAGS_INTEL is {flags:#x}, which does not suit this type of allocation"
    );
    Ok(flags)
}

#[entry_point(clMemFreeINTEL)]
fn free(context: Handle<Context>, ptr: UserPointer) -> Result<()> {
    context.get()?.free_unified(ptr, false)
}

#[entry_point(clMemBlockingFreeINTEL)]
fn free_blocking(context: Handle<Context>, ptr: UserPointer) -> Result<()> {
    // Another thread may release the context while this one waits.
    context.get()?.share().free_unified(ptr, true)
}

#[entry_point(clGetMemAllocInfoINTEL)]
fn get_info(
    context: Handle<Context>,
    ptr: UserPointer,
    param_name: cl_uint,
    info: Info,
) -> Result<Answered> {
    let allocation = context.get()?.shared_memory.find(ptr.address() as u64);
    let allocation = allocation.filter(|it| Unified::of(it).is_some());
    let unified = allocation.as_ref().and_then(Unified::of);
    match param_name {
        CL_MEM_ALLOC_TYPE_INTEL => info.value(match unified.map(|it| it.ownership) {
            Some(Ownership::Host) => CL_MEM_TYPE_HOST_INTEL,
            Some(Ownership::Device) => CL_MEM_TYPE_DEVICE_INTEL,
            Some(Ownership::Shared) => CL_MEM_TYPE_SHARED_INTEL,
            None => CL_MEM_TYPE_UNKNOWN_INTEL,
        }),
        CL_MEM_ALLOC_BASE_PTR_INTEL => info.value(allocation.map_or(0, |it| it.address())),
        CL_MEM_ALLOC_SIZE_INTEL => info.value(allocation.map_or(0, |it| it.size())),
        CL_MEM_ALLOC_DEVICE_INTEL => match unified.and_then(|it| it.device.as_ref()) {
            Some(device) => info.handle(device.handle()),
            None => info.null_handle(),
        },
        FLAGS_QUERY => info.value(unified.map_or(0, |it| it.flags)),
        _ => info.unknown(param_name),
    }
}

/// The answer to a query of `clGetDeviceInfo` that belongs to the extension.
pub(super) fn capabilities(device: &Device, name: cl_uint) -> Option<cl_bitfield> {
    let capabilities = match name {
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => device.host_capabilities(),
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => device.own_capabilities(Ownership::Device),
        CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            device.own_capabilities(Ownership::Shared)
        }
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => device.system_capabilities(),
        _ => return None,
    };
    device.has_unified_memory().then_some(capabilities)
}

#[entry_point(clEnqueueMemcpyINTEL)]
fn copy(
    command_queue: Handle<Queue>,
    blocking: cl_bool,
    dst_ptr: UserPointer,
    src_ptr: UserPointer,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    copy_pointers(
        CL_COMMAND_MEMCPY_INTEL,
        queue,
        dst_ptr,
        src_ptr,
        size,
        Some(&events),
    )?
    .blocking(blocking)
    .submit(queue, &events)
}

#[entry_point(clEnqueueMemFillINTEL)]
fn fill(
    command_queue: Handle<Queue>,
    dst_ptr: UserPointer,
    pattern: Bytes,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    fill_pointer(
        CL_COMMAND_MEMFILL_INTEL,
        queue,
        ("dst_ptr", dst_ptr),
        &pattern,
        size,
    )?
    .submit(queue, &events)
}

#[entry_point(clEnqueueMemsetINTEL)]
fn set(
    command_queue: Handle<Queue>,
    dst_ptr: UserPointer,
    value: cl_int,
    size: usize,
    events: Events,
) -> Result<()> {
    let (queue, destination) = (svm_queue(&command_queue)?, ("dst_ptr", dst_ptr));
    fill_with(
        CL_COMMAND_MEMFILL_INTEL,
        queue,
        destination,
        vec![value as u8],
        size,
    )?
    .submit(queue, &events)
}

/// Pages move when they are touched, so this hint only takes its place in the order.
#[entry_point(clEnqueueMigrateMemINTEL)]
fn migrate(
    command_queue: Handle<Queue>,
    ptr: UserPointer,
    _size: usize,
    flags: cl_mem_migration_flags,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    ptr.required("ptr")?;
    check_migration_flags(flags)?;
    Enqueue::new(CL_COMMAND_MIGRATEMEM_INTEL, []).submit(queue, &events)
}

#[entry_point(clEnqueueMemAdviseINTEL)]
fn advise(
    command_queue: Handle<Queue>,
    ptr: UserPointer,
    _size: usize,
    advice: cl_mem_advice_intel,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    ptr.required("ptr")?;
    require!(
        advice == 0,
        CL_INVALID_VALUE,
        "advice is {advice:#x}, but the extension defines none"
    );
    Enqueue::new(CL_COMMAND_MEMADVISE_INTEL, []).submit(queue, &events)
}
