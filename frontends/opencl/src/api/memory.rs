//! What buffers and images have in common.

use opencl_sys::*;

use crate::boundary::{Answered, Handle, Handles, Info, ObjectNotify, UserPointer, entry_point};
use crate::error::{Result, require};
use crate::lock;
use crate::objects::{Enqueue, Events, Memory, Queue};

#[entry_point(clRetainMemObject)]
fn retain(memobj: Handle<Memory>) -> Result<()> {
    memobj.retain()
}

#[entry_point(clReleaseMemObject)]
fn release(memobj: Handle<Memory>) -> Result<()> {
    memobj.release()
}

#[entry_point(clSetMemObjectDestructorCallback)]
fn set_destructor_callback(
    memobj: Handle<Memory>,
    pfn_notify: Option<ObjectNotify>,
    user_data: UserPointer,
) -> Result<()> {
    let memory = memobj.get()?;
    memory.destructors.add(memory, pfn_notify, user_data)
}

#[entry_point(clGetMemObjectInfo)]
fn get_info(memobj: Handle<Memory>, param_name: cl_uint, info: Info) -> Result<Answered> {
    let memory = memobj.get()?;
    match param_name {
        CL_MEM_TYPE => info.value(
            memory
                .image
                .map_or(CL_MEM_OBJECT_BUFFER, |image| image.shape.kind as cl_uint),
        ),
        CL_MEM_FLAGS => info.value(memory.flags.bits()),
        CL_MEM_SIZE => info.value(memory.size),
        CL_MEM_HOST_PTR if memory.flags.has(CL_MEM_USE_HOST_PTR) => {
            info.handle(memory.host_address(0).0)
        }
        CL_MEM_HOST_PTR => info.null_handle(),
        CL_MEM_MAP_COUNT => info.value(lock(&memory.mappings).len() as cl_uint),
        CL_MEM_REFERENCE_COUNT => info.value(memory.reference_count()),
        CL_MEM_CONTEXT => info.handle(memory.context.handle()),
        CL_MEM_ASSOCIATED_MEMOBJECT => match &memory.parent {
            Some(parent) => info.handle(parent.handle()),
            None => info.null_handle(),
        },
        CL_MEM_OFFSET => info.value(if memory.image.is_some() {
            0
        } else {
            memory.offset
        }),
        CL_MEM_USES_SVM_POINTER => info.boolean(memory.allocation().is_some()),
        CL_MEM_PROPERTIES => info.array(&memory.properties),
        CL_MEM_DEVICE_ADDRESS_EXT => {
            require!(
                memory.has_fixed_addresses(),
                CL_INVALID_OPERATION,
                "memobj was not created with CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT"
            );
            let devices = memory.context.devices.iter();
            let starts = devices.map(|device| Ok(memory.addresses_on(device.core)?.start));
            info.array(&starts.collect::<Result<Vec<u64>>>()?)
        }
        _ => info.unknown(param_name),
    }
}

pub(super) fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let unknown = flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);
    require!(
        unknown == 0,
        CL_INVALID_VALUE,
        "flags has the unknown bits {unknown:#x}"
    );
    Ok(())
}

#[entry_point(clEnqueueMigrateMemObjects)]
fn migrate(
    command_queue: Handle<Queue>,
    mem_objects: Handles<Memory>,
    flags: cl_mem_migration_flags,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    let (mut operations, mut kept) = (Vec::new(), Vec::new());
    for memory in mem_objects.required()? {
        queue
            .context
            .require_same(&memory.context, "an object in mem_objects")?;
        // A move to the host is only a hint, and the next map or read makes it anyway.
        if flags & CL_MIGRATE_MEM_OBJECT_HOST == 0 {
            operations
                .extend(memory.migration(flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED != 0));
        }
        kept.push(memory.share());
    }
    check_migration_flags(flags)?;
    Enqueue::new(CL_COMMAND_MIGRATE_MEM_OBJECTS, operations)
        .keeping(kept)
        .submit(queue, &events)
}
