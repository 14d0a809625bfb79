//! Mapping. A region appears at its place in the object's host copy, which never moves, so on a
//! device that uses host memory nothing is copied.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gantry_core::{HostAccess as Access, MemoryKind, Operation, Status};
use opencl_sys::*;

use super::image_transfer::image_part;
use super::part::Part;
use crate::boundary::{Handle, Object, Out, Triple, UserPointer, entry_point};
use crate::error::{Result, refuse, require};
use crate::lock;
use crate::objects::{Enqueue, Events, HostAccess, Mapping, Memory, Queue};
use crate::rectangle::Rectangle;
use crate::sanitizer;

const WRITES: cl_map_flags = CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION;

#[entry_point(clEnqueueMapBuffer, errcode)]
fn map_buffer(
    command_queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking_map: cl_bool,
    map_flags: cl_map_flags,
    offset: usize,
    size: usize,
    events: Events,
) -> Result<UserPointer> {
    let queue = command_queue.get()?;
    let memory = queue.buffer(&buffer)?;
    require!(size > 0, CL_INVALID_VALUE, "size is 0");
    let part = Part::range(memory, "offset", offset, size)?;
    map(
        CL_COMMAND_MAP_BUFFER,
        queue,
        part,
        map_flags,
        blocking_map,
        &events,
    )
}

#[entry_point(clEnqueueMapImage, errcode)]
fn map_image(
    command_queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking_map: cl_bool,
    map_flags: cl_map_flags,
    origin: Triple,
    region: Triple,
    image_row_pitch: Out<usize>,
    image_slice_pitch: Out<usize>,
    events: Events,
) -> Result<UserPointer> {
    let queue = command_queue.get()?;
    let (part, image) = image_part(queue, &image, &origin, &region)?;
    let has_slices = image.shape.kind.has_slices();
    require!(
        image_row_pitch.is_wanted(),
        CL_INVALID_VALUE,
        "image_row_pitch is NULL"
    );
    require!(
        image_slice_pitch.is_wanted() || !has_slices,
        CL_INVALID_VALUE,
        "image_slice_pitch is NULL, but the image has slices"
    );
    image_row_pitch.set(image.shape.row_pitch);
    image_slice_pitch.set(if has_slices {
        image.shape.slice_pitch
    } else {
        0
    });
    map(
        CL_COMMAND_MAP_IMAGE,
        queue,
        part,
        map_flags,
        blocking_map,
        &events,
    )
}

pub(super) fn check_map_flags(flags: cl_map_flags) -> Result<()> {
    require!(
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
        CL_INVALID_VALUE,
        "map_flags {flags:#x} has unknown bits, or CL_MAP_WRITE_INVALIDATE_REGION with others"
    );
    Ok(())
}

fn map(
    command_type: cl_command_type,
    queue: &Object<Queue>,
    part: Part,
    flags: cl_map_flags,
    blocking: cl_bool,
    events: &Events,
) -> Result<UserPointer> {
    let Part { memory, rectangle } = part;
    check_map_flags(flags)?;
    if flags & CL_MAP_READ != 0 {
        memory.flags.require_host(HostAccess::Read)?;
    }
    if flags & WRITES != 0 {
        memory.flags.require_host(HostAccess::Write)?;
    }
    // Bytes between the rows must reach the device now, since at the unmap they would overwrite
    // the rows.
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION && rectangle.is_packed();
    let address = memory.host_address(rectangle.offset);
    let fetch = match memory.allocation() {
        Some(allocation) if allocation.kind() == MemoryKind::Device => refuse!(
            CL_MAP_FAILURE,
            "the object lies in a device allocation, which the host cannot reach"
        ),
        Some(allocation) => {
            let start = address.address() as u64;
            let flags = if discards {
                flags
            } else {
                flags & !CL_MAP_WRITE_INVALIDATE_REGION
            };
            allocation.map(
                start..start + rectangle.span().len() as u64,
                access_of(flags),
            )
        }
        None => (!discards).then(|| {
            (rectangle.extent).copy(memory.place(&rectangle), memory.mapped_place(&rectangle))
        }),
    };
    // Recorded first, since the event's callback may unmap before this call returns.
    let event = Arc::new(OnceLock::new());
    let mapping = Mapping {
        rectangle,
        is_written: flags != CL_MAP_READ,
        event: Arc::clone(&event),
        mapper: gantry_findings::Caller::current(),
    };
    if mapping.is_written {
        sanitizer::memory::note_written(memory, &rectangle);
    }
    let memory = memory.share();
    lock(&memory.mappings).push(mapping);
    let submitted = Enqueue::new(command_type, fetch)
        .keeping(memory.share())
        .blocking(blocking)
        .submit_noting(queue, events, |ours| _ = event.set(ours.clone()));
    if submitted.is_err() {
        take_mapping(&memory, |other| Arc::ptr_eq(&other.event, &event));
        end_shared_mapping(&memory, address);
    }
    submitted.map(|()| address)
}

/// No flags mean reading and writing.
pub(super) fn access_of(flags: cl_map_flags) -> Access {
    match flags {
        CL_MAP_READ => Access::Read,
        CL_MAP_WRITE_INVALIDATE_REGION => Access::Overwrite,
        _ => Access::Write,
    }
}

fn end_shared_mapping(memory: &Memory, pointer: UserPointer) {
    if let Some(allocation) = memory.allocation() {
        allocation.end_mapping(pointer.address() as u64);
    }
}

fn take_mapping(memory: &Memory, matches: impl Fn(&Mapping) -> bool) -> Option<Mapping> {
    let mut mappings = lock(&memory.mappings);
    let index = mappings.iter().rposition(matches)?;
    Some(mappings.remove(index))
}

#[entry_point(clEnqueueUnmapMemObject)]
fn unmap(
    command_queue: Handle<Queue>,
    memobj: Handle<Memory>,
    mapped_ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    let memory = queue.memory(&memobj)?.share();
    let Some(mapping) = take_mapping(&memory, |mapping| {
        memory.host_address(mapping.rectangle.offset) == mapped_ptr
    }) else {
        refuse!(
            CL_INVALID_VALUE,
            "mapped_ptr ({:p}) is not a current mapping of memobj",
            mapped_ptr.0
        );
    };
    let write_back = match memory.allocation() {
        Some(allocation) => Vec::from_iter(allocation.write_back(mapped_ptr.address() as u64)),
        None => write_back(&memory, &mapping),
    };
    let submitted = Enqueue::new(CL_COMMAND_UNMAP_MEM_OBJECT, write_back)
        .keeping(memory.share())
        .submit(queue, &events);
    if submitted.is_err() {
        lock(&memory.mappings).push(mapping);
    } else {
        end_shared_mapping(&memory, mapped_ptr);
    }
    submitted
}

/// The copies that take what the application has written back to a buffer.
fn write_back(memory: &Memory, mapping: &Mapping) -> Vec<Operation> {
    // After a failed map, the host's copy holds old bytes, which must not replace the buffer's.
    let has_failed =
        (mapping.event.get()).is_some_and(|it| matches!(it.status(), Status::Failed(_)));
    let parts = match mapping.rectangle {
        _ if !mapping.is_written || has_failed => Vec::new(),
        // Another device may hold the bytes between the rows. On their way through the host's
        // copy, they would overwrite what the application has put there.
        whole if !whole.is_packed() && memory.context.devices.len() > 1 => {
            let row = |bytes: Range<usize>| Rectangle::bytes(bytes.start, bytes.len());
            whole.rows().map(row).collect()
        }
        whole => vec![whole],
    };
    let copies = parts.into_iter().map(|rectangle| {
        rectangle
            .extent
            .copy(memory.mapped_place(&rectangle), memory.place(&rectangle))
    });
    copies.collect()
}
