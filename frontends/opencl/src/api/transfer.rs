//! Reading, writing, copying and filling buffers.

use gantry_core::Operation;
use opencl_sys::*;

use super::part::Part;
use crate::boundary::{Bytes, Handle, Triple, UserPointer, entry_point};
use crate::error::{Result, require};
use crate::objects::{Enqueue, Events, HostAccess, Memory, Queue};
use crate::rectangle::{Extent, Rectangle};

#[entry_point(clEnqueueReadBuffer)]
fn read(
    command_queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking_read: cl_bool,
    offset: usize,
    size: usize,
    ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    Part::range(queue.buffer(&buffer)?, "offset", offset, size)?
        .exchange(
            CL_COMMAND_READ_BUFFER,
            HostAccess::Read,
            ptr,
            Rectangle::bytes(0, size),
        )?
        .blocking(blocking_read)
        .submit(queue, &events)
}

#[entry_point(clEnqueueWriteBuffer)]
fn write(
    command_queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking_write: cl_bool,
    offset: usize,
    size: usize,
    ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    Part::range(queue.buffer(&buffer)?, "offset", offset, size)?
        .exchange(
            CL_COMMAND_WRITE_BUFFER,
            HostAccess::Write,
            ptr,
            Rectangle::bytes(0, size),
        )?
        .blocking(blocking_write)
        .submit(queue, &events)
}

#[entry_point(clEnqueueCopyBuffer)]
fn copy(
    command_queue: Handle<Queue>,
    src_buffer: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    copy_command(queue, src_buffer, dst_buffer, src_offset, dst_offset, size)?
        .submit(queue, &events)
}

pub(super) fn copy_command(
    queue: &Queue,
    src_buffer: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
) -> Result<Enqueue> {
    let source = Part::range(queue.buffer(&src_buffer)?, "src_offset", src_offset, size)?;
    let target = Part::range(queue.buffer(&dst_buffer)?, "dst_offset", dst_offset, size)?;
    source.copy_to(target, CL_COMMAND_COPY_BUFFER)
}

#[entry_point(clEnqueueReadBufferRect)]
fn read_rectangle(
    command_queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking_read: cl_bool,
    buffer_origin: Triple,
    host_origin: Triple,
    region: Triple,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let ours = rectangle(
        "buffer_",
        &buffer_origin,
        [buffer_row_pitch, buffer_slice_pitch],
        &region,
    )?;
    let theirs = rectangle(
        "host_",
        &host_origin,
        [host_row_pitch, host_slice_pitch],
        &region,
    )?;
    Part::new(buffer, "buffer_origin's offset", ours)?
        .exchange(CL_COMMAND_READ_BUFFER_RECT, HostAccess::Read, ptr, theirs)?
        .blocking(blocking_read)
        .submit(queue, &events)
}

#[entry_point(clEnqueueWriteBufferRect)]
fn write_rectangle(
    command_queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking_write: cl_bool,
    buffer_origin: Triple,
    host_origin: Triple,
    region: Triple,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    let buffer = queue.buffer(&buffer)?;
    let ours = rectangle(
        "buffer_",
        &buffer_origin,
        [buffer_row_pitch, buffer_slice_pitch],
        &region,
    )?;
    let theirs = rectangle(
        "host_",
        &host_origin,
        [host_row_pitch, host_slice_pitch],
        &region,
    )?;
    Part::new(buffer, "buffer_origin's offset", ours)?
        .exchange(CL_COMMAND_WRITE_BUFFER_RECT, HostAccess::Write, ptr, theirs)?
        .blocking(blocking_write)
        .submit(queue, &events)
}

#[entry_point(clEnqueueCopyBufferRect)]
fn copy_rectangle(
    command_queue: Handle<Queue>,
    src_buffer: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    src_row_pitch: usize,
    src_slice_pitch: usize,
    dst_row_pitch: usize,
    dst_slice_pitch: usize,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    copy_rectangle_command(
        queue,
        src_buffer,
        dst_buffer,
        src_origin,
        dst_origin,
        region,
        src_row_pitch,
        src_slice_pitch,
        dst_row_pitch,
        dst_slice_pitch,
    )?
    .submit(queue, &events)
}

pub(super) fn copy_rectangle_command(
    queue: &Queue,
    src_buffer: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    src_row_pitch: usize,
    src_slice_pitch: usize,
    dst_row_pitch: usize,
    dst_slice_pitch: usize,
) -> Result<Enqueue> {
    let (source, target) = (queue.buffer(&src_buffer)?, queue.buffer(&dst_buffer)?);
    let from = rectangle(
        "src_",
        &src_origin,
        [src_row_pitch, src_slice_pitch],
        &region,
    )?;
    let to = rectangle(
        "dst_",
        &dst_origin,
        [dst_row_pitch, dst_slice_pitch],
        &region,
    )?;
    require!(
        !source.is(target) || from.row_pitch == to.row_pitch || from.slice_pitch == to.slice_pitch,
        CL_INVALID_VALUE,
        "within one buffer, the row pitches and the slice pitches may not both differ"
    );
    let source = Part::new(source, "src_origin's offset", from)?;
    let target = Part::new(target, "dst_origin's offset", to)?;
    source.copy_to(target, CL_COMMAND_COPY_BUFFER_RECT)
}

fn rectangle(
    side: &str,
    origin: &Triple,
    pitches: [usize; 2],
    region: &Triple,
) -> Result<Rectangle> {
    Rectangle::from_arguments(
        side,
        origin.required()?,
        pitches,
        Extent::new(region.required()?)?,
    )
}

#[entry_point(clEnqueueFillBuffer)]
fn fill(
    command_queue: Handle<Queue>,
    buffer: Handle<Memory>,
    pattern: Bytes,
    offset: usize,
    size: usize,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    fill_command(queue, buffer, pattern, offset, size)?.submit(queue, &events)
}

pub(super) fn fill_command(
    queue: &Queue,
    buffer: Handle<Memory>,
    pattern: Bytes,
    offset: usize,
    size: usize,
) -> Result<Enqueue> {
    let part = Part::range(queue.buffer(&buffer)?, "offset", offset, size)?;
    let operation = Operation::Fill {
        destination: part.destination(),
        size: size as u64,
        pattern: checked_pattern(&pattern, ("offset", offset), size)?,
    };
    Ok(Enqueue::new(CL_COMMAND_FILL_BUFFER, [operation]).keeping(part.memory.share()))
}

/// A copy of the pattern for a fill of `size` bytes from `start`, a named offset or address.
pub(super) fn checked_pattern(
    pattern: &Bytes,
    start: (&str, usize),
    size: usize,
) -> Result<Vec<u8>> {
    let pattern_size = pattern.size();
    require!(
        pattern_size.is_power_of_two() && pattern_size <= 128,
        CL_INVALID_VALUE,
        "pattern_size is {pattern_size}, not a power of two up to 128"
    );
    for (name, value) in [start, ("size", size)] {
        require!(
            value.is_multiple_of(pattern_size),
            CL_INVALID_VALUE,
            "{name} ({value}) is not a multiple of pattern_size ({pattern_size})"
        );
    }
    Ok(pattern.required()?.to_vec())
}
