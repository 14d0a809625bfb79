//! Creating buffers and sub-buffers.

use gantry_core::abi::GANTRY_MEMORY_ALIGNMENT;
use opencl_sys::*;

use crate::boundary::{Handle, In, Object, Properties, Ref, UserPointer, entry_point};
use crate::error::{Result, require};
use crate::objects::{Context, Memory, MemoryFlags, Storage};

#[entry_point(clCreateBuffer, errcode)]
fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host_ptr: UserPointer,
) -> Result<Ref<Memory>> {
    Ok(Object::new(new_buffer(
        context.get()?,
        flags,
        size,
        host_ptr,
    )?))
}

#[entry_point(clCreateBufferWithProperties, errcode)]
fn create_with_properties(
    context: Handle<Context>,
    properties: Properties,
    flags: cl_mem_flags,
    size: usize,
    host_ptr: UserPointer,
) -> Result<Ref<Memory>> {
    let context = context.get()?;
    let properties = properties.to_vec();
    let mut has_fixed_addresses = false;
    for (name, value) in Properties::pairs(&properties, CL_INVALID_PROPERTY)? {
        require!(
            name == CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT && value <= CL_TRUE.into(),
            CL_INVALID_PROPERTY,
            "properties holds {name:#x} with the value {value:#x}, which is not supported"
        );
        context.require_extension("cl_ext_buffer_device_address")?;
        has_fixed_addresses = value == CL_TRUE.into();
    }
    let mut buffer = new_buffer(context, flags, size, host_ptr)?;
    buffer.properties = properties;
    let buffer = Object::new(buffer);
    if has_fixed_addresses {
        buffer.fix_addresses()?;
    }
    Ok(buffer)
}

fn new_buffer(
    context: &Object<Context>,
    flags: cl_mem_flags,
    size: usize,
    host_ptr: UserPointer,
) -> Result<Memory> {
    let flags = MemoryFlags::new(flags)?;
    context.check_allocation_size(size, CL_INVALID_BUFFER_SIZE)?;
    flags.check_host_pointer(host_ptr)?;
    // SAFETY: the application vouches for `size` bytes at `host_ptr`.
    let storage = unsafe { Storage::new(context, flags, size, host_ptr) }?;
    Ok(Memory::new(context, flags, storage, size))
}

#[entry_point(clCreateSubBuffer, errcode)]
fn create_sub_buffer(
    buffer: Handle<Memory>,
    flags: cl_mem_flags,
    buffer_create_type: cl_buffer_create_type,
    buffer_create_info: In<cl_buffer_region>,
) -> Result<Ref<Memory>> {
    let parent = buffer.get()?;
    require!(
        parent.parent.is_none() && parent.image.is_none(),
        CL_INVALID_MEM_OBJECT,
        "buffer is a sub-buffer or an image"
    );
    let flags = parent.flags.inherit(flags)?;
    require!(
        buffer_create_type == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "buffer_create_type {buffer_create_type:#x} is not CL_BUFFER_CREATE_TYPE_REGION"
    );
    let cl_buffer_region { origin, size } = buffer_create_info.required()?;
    require!(size > 0, CL_INVALID_BUFFER_SIZE, "the region's size is 0");
    parent.check_range("origin", origin, size)?;
    require!(
        origin.is_multiple_of(GANTRY_MEMORY_ALIGNMENT as usize),
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
        "the region's origin, {origin}, is not a multiple of {GANTRY_MEMORY_ALIGNMENT} bytes"
    );
    Ok(Object::new(Memory::within(parent, flags, origin, size)))
}
