//! Shared virtual memory. A coarse-grained allocation may lie on the device, and move when it is mapped.

use gantry_core::abi::GANTRY_MEMORY_ALIGNMENT;
use gantry_core::log::{self, Level};
use gantry_core::{Buffer, Command, Device, Event, Operation, Place, QueueOptions};
use opencl_sys::*;

use super::map::{access_of, check_map_flags};
use super::memory::check_migration_flags;
use super::transfer::checked_pattern;
use crate::boundary::{
    Array, Bytes, Handle, List, Object, SvmFreeNotify, UserPointer, entry_point,
};
use crate::error::{Result, refuse, require};
use crate::objects::{Context, Enqueue, Events, MemoryFlags, Queue, Unified};
use crate::rectangle::{Extent, ranges_overlap};

#[entry_point(clSVMAlloc, pointer)]
fn allocate(
    context: Handle<Context>,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> Result<UserPointer> {
    const ACCESS: cl_svm_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
    const FINE_WITH_ATOMICS: cl_svm_mem_flags = CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    let context = context.get()?;
    MemoryFlags::new(flags & ACCESS)?;
    let needed = match flags & !ACCESS {
        0 => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
        CL_MEM_SVM_FINE_GRAIN_BUFFER => CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
        FINE_WITH_ATOMICS => CL_DEVICE_SVM_ATOMICS,
        _ => refuse!(
            CL_INVALID_VALUE,
            "flags {flags:#x} has unknown bits, or atomics without fine grain"
        ),
    };
    context.require_svm(needed)?;
    context.check_allocation_size(size, CL_INVALID_VALUE)?;
    require!(
        alignment == 0 || alignment.is_power_of_two(),
        CL_INVALID_VALUE,
        "alignment is {alignment}, not a power of two"
    );
    let alignment = GANTRY_MEMORY_ALIGNMENT.max(alignment.into());
    context.allocate_shared(size, alignment, needed == CL_DEVICE_SVM_COARSE_GRAIN_BUFFER)
}

/// The C function returns nothing, so only the callback and the log hear of an error.
#[entry_point(clSVMFree)]
fn free(context: Handle<Context>, svm_pointer: UserPointer) -> Result<()> {
    context.get()?.free_shared(svm_pointer)
}

pub(super) fn svm_queue(handle: &Handle<Queue>) -> Result<&Object<Queue>> {
    let queue = handle.get()?;
    require_svm(queue).map(|()| queue)
}

pub(super) fn require_svm(queue: &Queue) -> Result<()> {
    require!(
        queue.device.svm_capabilities() != 0,
        CL_INVALID_OPERATION,
        "{} does not support shared virtual memory",
        queue.device.core
    );
    Ok(())
}

/// `size` bytes at an argument, which lie in one allocation or in ordinary host memory.
fn locate(queue: &Queue, name: &str, pointer: UserPointer, size: usize) -> Result<Place> {
    let Some(shared) = queue.context.find_shared(pointer.required(name)?) else {
        gantry_program::sanitizer::allocations::check_use(pointer.address() as u64, name);
        // SAFETY: the application keeps this memory valid until the command has ended.
        return Ok(unsafe { Place::host(pointer.0.cast()) });
    };
    shared.check_size(size, name)?;
    Ok(shared.place(0))
}

#[entry_point(clEnqueueSVMFree)]
fn enqueue_free(
    command_queue: Handle<Queue>,
    svm_pointers: List<UserPointer>,
    pfn_free_func: Option<SvmFreeNotify>,
    user_data: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    let mut pointers = svm_pointers.get()?.to_vec();
    let owner = queue.share();
    let free = move || match pfn_free_func {
        Some(function) => function.call(owner.handle(), &mut pointers, user_data),
        None => free_all(&owner.context, &pointers),
    };
    let done = queue
        .core
        .enqueue_host_task(events.wait_list(&queue.context)?, free)?;
    events.give(queue, done, CL_COMMAND_SVM_FREE);
    Ok(())
}

fn free_all(context: &Context, pointers: &[UserPointer]) {
    for &pointer in pointers {
        if let Err(error) = context.free_shared(pointer) {
            let message = error.describe("clEnqueueSVMFree");
            log::write(Level::Error, &message);
            context.tell(&message);
        }
    }
}

#[entry_point(clEnqueueSVMMemcpy)]
fn copy(
    command_queue: Handle<Queue>,
    blocking_copy: cl_bool,
    dst_ptr: UserPointer,
    src_ptr: UserPointer,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    copy_pointers(
        CL_COMMAND_SVM_MEMCPY,
        queue,
        dst_ptr,
        src_ptr,
        size,
        Some(&events),
    )?
    .blocking(blocking_copy)
    .submit(queue, &events)
}

/// A copy that is recorded has no `events`.
pub(super) fn copy_pointers(
    command_type: cl_command_type,
    queue: &Queue,
    dst_ptr: UserPointer,
    src_ptr: UserPointer,
    size: usize,
    events: Option<&Events>,
) -> Result<Enqueue> {
    let destination = locate(queue, "dst_ptr", dst_ptr, size)?;
    let source = locate(queue, "src_ptr", src_ptr, size)?;
    let range = |pointer: UserPointer| pointer.address()..pointer.address().saturating_add(size);
    require!(
        !ranges_overlap(&range(src_ptr), &range(dst_ptr)),
        CL_MEM_COPY_OVERLAP,
        "{size} bytes at src_ptr ({:p}) and at dst_ptr ({:p}) overlap",
        src_ptr.0,
        dst_ptr.0
    );
    let sides = [src_ptr, dst_ptr].map(|pointer| queue.context.find_shared(pointer));
    let own = queue.device.core;
    let devices = (sides.each_ref()).map(|side| side.as_ref().map_or(own, |it| it.copier_for(own)));
    let mut command = if devices == [own; 2] || size == 0 {
        Command::of(Extent::bytes(size).copy(source, destination))
    } else {
        let Some(events) = events else {
            refuse!(
                CL_INVALID_VALUE,
                "a command buffer on {own} cannot copy a device allocation of another device"
            );
        };
        let turn = queue.core.enqueue(Command {
            wait_for: events.wait_list(&queue.context)?,
            ..Command::default()
        })?;
        Command {
            wait_for: vec![copy_between(devices, source, destination, size, turn)?],
            ..Command::default()
        }
    };
    let allocations = sides.iter().flatten().map(|side| &side.allocation);
    command.counted_in = allocations.filter_map(Unified::users_of).collect();
    Ok(Enqueue::of(command_type, command))
}

/// Copies from a place on one device to a place on another, once `turn` has completed. The bytes pass
/// through a buffer, which the core moves by the quickest way.
fn copy_between(
    [from, to]: [Device; 2],
    source: Place,
    destination: Place,
    size: usize,
    turn: Event,
) -> Result<Event> {
    // SAFETY: only the two copies touch it.
    let middle = Place::buffer(&unsafe { Buffer::uninitialised(size as u64) }?, 0);
    let copy_on = |device, source, destination, earlier| {
        gantry_core::Queue::new(device, QueueOptions::default())?.enqueue(Command {
            wait_for: vec![earlier],
            ..Command::of(Extent::bytes(size).copy(source, destination))
        })
    };
    let fetched = copy_on(from, source, middle.clone(), turn)?;
    Ok(copy_on(to, middle, destination, fetched)?)
}

#[entry_point(clEnqueueSVMMemFill)]
fn fill(
    command_queue: Handle<Queue>,
    svm_ptr: UserPointer,
    pattern: Bytes,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    fill_pointer(
        CL_COMMAND_SVM_MEMFILL,
        queue,
        ("svm_ptr", svm_ptr),
        &pattern,
        size,
    )?
    .submit(queue, &events)
}

pub(super) fn fill_pointer(
    command_type: cl_command_type,
    queue: &Queue,
    (name, pointer): (&str, UserPointer),
    pattern: &Bytes,
    size: usize,
) -> Result<Enqueue> {
    let pattern = checked_pattern(pattern, (name, pointer.address()), size)?;
    fill_with(command_type, queue, (name, pointer), pattern, size)
}

/// As [`fill_pointer`], with a pattern that is known to fit.
pub(super) fn fill_with(
    command_type: cl_command_type,
    queue: &Queue,
    (name, pointer): (&str, UserPointer),
    pattern: Vec<u8>,
    size: usize,
) -> Result<Enqueue> {
    let mut command = Command::of(Operation::Fill {
        destination: locate(queue, name, pointer, size)?,
        size: size as u64,
        pattern,
    });
    let found = queue.context.find_shared(pointer);
    (command.counted_in).extend(found.and_then(|it| Unified::users_of(&it.allocation)));
    Ok(Enqueue::of(command_type, command))
}

#[entry_point(clEnqueueSVMMap)]
fn map(
    command_queue: Handle<Queue>,
    blocking_map: cl_bool,
    flags: cl_map_flags,
    svm_ptr: UserPointer,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    locate(queue, "svm_ptr", svm_ptr, size)?;
    require!(size > 0, CL_INVALID_VALUE, "size is 0");
    check_map_flags(flags)?;
    let start = svm_ptr.address() as u64;
    let allocation = queue.context.shared_memory.find(start);
    let fetch =
        (allocation.as_ref()).and_then(|it| it.map(start..start + size as u64, access_of(flags)));
    let submitted = Enqueue::new(CL_COMMAND_SVM_MAP, fetch)
        .blocking(blocking_map)
        .submit(queue, &events);
    if let (Err(_), Some(allocation)) = (&submitted, allocation) {
        allocation.end_mapping(start);
    }
    submitted
}

#[entry_point(clEnqueueSVMUnmap)]
fn unmap(command_queue: Handle<Queue>, svm_ptr: UserPointer, events: Events) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    let start = svm_ptr.required("svm_ptr")?.address() as u64;
    let allocation = queue.context.shared_memory.find(start);
    let write_back = allocation.as_ref().and_then(|it| it.write_back(start));
    Enqueue::new(CL_COMMAND_SVM_UNMAP, write_back).submit(queue, &events)?;
    allocation.inspect(|allocation| allocation.end_mapping(start));
    Ok(())
}

/// Shared memory is always where its devices reach it, so this hint only takes its place in the order.
#[entry_point(clEnqueueSVMMigrateMem)]
fn migrate(
    command_queue: Handle<Queue>,
    svm_pointers: List<UserPointer>,
    sizes: Array<usize>,
    flags: cl_mem_migration_flags,
    events: Events,
) -> Result<()> {
    let queue = svm_queue(&command_queue)?;
    let pointers = svm_pointers.required()?;
    // SAFETY: there is a size for each pointer.
    let sizes = unsafe { sizes.optional(pointers.len()) };
    for (index, &pointer) in pointers.iter().enumerate() {
        let size = sizes.map_or(0, |sizes| sizes[index]);
        locate(queue, &format!("svm_pointers[{index}]"), pointer, size)?;
    }
    check_migration_flags(flags)?;
    Enqueue::new(CL_COMMAND_SVM_MIGRATE_MEM, []).submit(queue, &events)
}
