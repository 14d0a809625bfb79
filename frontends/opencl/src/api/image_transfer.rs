//! Reading, writing, copying and filling images.

use gantry_core::{Operation, Place};
use opencl_sys::*;

use super::part::Part;
use crate::boundary::{Handle, In, Triple, UserPointer, entry_point};
use crate::error::{Result, require};
use crate::objects::{Enqueue, Events, HostAccess, Image, Memory, Queue};
use crate::rectangle::{Extent, Rectangle};

const FILL_BAND_BYTES: usize = 1 << 20;

/// The pixels of an image argument that `origin` and `region` name.
pub(super) fn image_part<'a>(
    queue: &Queue,
    handle: &'a Handle<Memory>,
    origin: &Triple,
    region: &Triple,
) -> Result<(Part<'a>, Image)> {
    let memory = queue.memory(handle)?;
    let image = memory.require_image(handle.name())?;
    require!(
        queue.device.has_images(),
        CL_INVALID_OPERATION,
        "{} does not support images",
        queue.device.core
    );
    let rectangle = image
        .shape
        .rectangle(origin.required()?, region.required()?)?;
    Ok((Part { memory, rectangle }, image))
}

/// The application's side of a read or a write.
fn host_rectangle(
    side: &str,
    image: &Image,
    part: &Part,
    [row_pitch, slice_pitch]: [usize; 2],
) -> Result<Rectangle> {
    let slice_pitch = if image.shape.kind.has_slices() {
        slice_pitch
    } else {
        0
    };
    Rectangle::with_any_slice_pitch(
        side,
        [0; 3],
        [row_pitch, slice_pitch],
        part.rectangle.extent,
    )
}

#[entry_point(clEnqueueReadImage)]
fn read(
    command_queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking_read: cl_bool,
    origin: Triple,
    region: Triple,
    row_pitch: usize,
    slice_pitch: usize,
    ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    let (part, image) = image_part(queue, &image, &origin, &region)?;
    let host = host_rectangle("", &image, &part, [row_pitch, slice_pitch])?;
    part.exchange(CL_COMMAND_READ_IMAGE, HostAccess::Read, ptr, host)?
        .blocking(blocking_read)
        .submit(queue, &events)
}

#[entry_point(clEnqueueWriteImage)]
fn write(
    command_queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking_write: cl_bool,
    origin: Triple,
    region: Triple,
    input_row_pitch: usize,
    input_slice_pitch: usize,
    ptr: UserPointer,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    let (part, image) = image_part(queue, &image, &origin, &region)?;
    let host = host_rectangle(
        "input_",
        &image,
        &part,
        [input_row_pitch, input_slice_pitch],
    )?;
    part.exchange(CL_COMMAND_WRITE_IMAGE, HostAccess::Write, ptr, host)?
        .blocking(blocking_write)
        .submit(queue, &events)
}

#[entry_point(clEnqueueCopyImage)]
fn copy(
    command_queue: Handle<Queue>,
    src_image: Handle<Memory>,
    dst_image: Handle<Memory>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    copy_command(queue, src_image, dst_image, src_origin, dst_origin, region)?
        .submit(queue, &events)
}

pub(super) fn copy_command(
    queue: &Queue,
    src_image: Handle<Memory>,
    dst_image: Handle<Memory>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
) -> Result<Enqueue> {
    let (mut source, source_image) = image_part(queue, &src_image, &src_origin, &region)?;
    let (mut target, target_image) = image_part(queue, &dst_image, &dst_origin, &region)?;
    require!(
        source_image.format == target_image.format,
        CL_IMAGE_FORMAT_MISMATCH,
        "src_image and dst_image have different formats"
    );
    if source.rectangle.extent != target.rectangle.extent {
        // The layers of a 1D array meet the rows of another type.
        source.rectangle = slices_as_rows(source.rectangle);
        target.rectangle = slices_as_rows(target.rectangle);
    }
    source.copy_to(target, CL_COMMAND_COPY_IMAGE)
}

fn slices_as_rows(rectangle: Rectangle) -> Rectangle {
    match rectangle.extent.0 {
        [row_bytes, 1, slices] => Rectangle {
            row_pitch: rectangle.slice_pitch,
            slice_pitch: rectangle.slice_pitch * slices,
            extent: Extent([row_bytes, slices, 1]),
            ..rectangle
        },
        _ => rectangle,
    }
}

/// As many packed pixels as `image` has, in a buffer argument.
fn buffer_part<'a>(
    queue: &Queue,
    buffer: &'a Handle<Memory>,
    name: &str,
    offset: usize,
    image: &Part,
) -> Result<Part<'a>> {
    let memory = queue.buffer(buffer)?;
    let extent = image.rectangle.extent;
    memory.check_range(name, offset, extent.0.iter().product())?;
    Ok(Part {
        memory,
        rectangle: Rectangle::packed(offset, extent),
    })
}

#[entry_point(clEnqueueCopyImageToBuffer)]
fn copy_to_buffer(
    command_queue: Handle<Queue>,
    src_image: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_origin: Triple,
    region: Triple,
    dst_offset: usize,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    copy_to_buffer_command(queue, src_image, dst_buffer, src_origin, region, dst_offset)?
        .submit(queue, &events)
}

pub(super) fn copy_to_buffer_command(
    queue: &Queue,
    src_image: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_origin: Triple,
    region: Triple,
    dst_offset: usize,
) -> Result<Enqueue> {
    let (source, _) = image_part(queue, &src_image, &src_origin, &region)?;
    let target = buffer_part(queue, &dst_buffer, "dst_offset", dst_offset, &source)?;
    source.copy_to(target, CL_COMMAND_COPY_IMAGE_TO_BUFFER)
}

#[entry_point(clEnqueueCopyBufferToImage)]
fn copy_from_buffer(
    command_queue: Handle<Queue>,
    src_buffer: Handle<Memory>,
    dst_image: Handle<Memory>,
    src_offset: usize,
    dst_origin: Triple,
    region: Triple,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    copy_from_buffer_command(queue, src_buffer, dst_image, src_offset, dst_origin, region)?
        .submit(queue, &events)
}

pub(super) fn copy_from_buffer_command(
    queue: &Queue,
    src_buffer: Handle<Memory>,
    dst_image: Handle<Memory>,
    src_offset: usize,
    dst_origin: Triple,
    region: Triple,
) -> Result<Enqueue> {
    let (target, _) = image_part(queue, &dst_image, &dst_origin, &region)?;
    let source = buffer_part(queue, &src_buffer, "src_offset", src_offset, &target)?;
    source.copy_to(target, CL_COMMAND_COPY_BUFFER_TO_IMAGE)
}

#[entry_point(clEnqueueFillImage)]
fn fill(
    command_queue: Handle<Queue>,
    image: Handle<Memory>,
    fill_color: In<[[u8; 4]; 4]>,
    origin: Triple,
    region: Triple,
    events: Events,
) -> Result<()> {
    let queue = command_queue.get()?;
    fill_command(queue, image, fill_color, origin, region)?.submit(queue, &events)
}

pub(super) fn fill_command(
    queue: &Queue,
    image: Handle<Memory>,
    fill_color: In<[[u8; 4]; 4]>,
    origin: Triple,
    region: Triple,
) -> Result<Enqueue> {
    let (part, image) = image_part(queue, &image, &origin, &region)?;
    let pixel = image.format.encode(fill_color.required()?);
    let [row_bytes, rows, slices] = part.rectangle.extent.0;
    let enqueue = |operations| Enqueue::new(CL_COMMAND_FILL_IMAGE, operations);
    if part.rectangle.is_packed() {
        let fill = Operation::Fill {
            destination: part.destination(),
            size: part.rectangle.span().len() as u64,
            pattern: pixel,
        };
        return Ok(enqueue(vec![fill]).keeping(part.memory.share()));
    }

    // With gaps between the rows, a band of rows is laid out on the host and copied repeatedly.
    let band_rows = (FILL_BAND_BYTES / row_bytes).clamp(1, rows);
    let band = pixel.repeat(row_bytes / pixel.len() * band_rows);
    let Rectangle {
        row_pitch,
        slice_pitch,
        ..
    } = part.rectangle;
    let mut copies = Vec::new();
    for slice in 0..slices {
        for row in (0..rows).step_by(band_rows) {
            let extent = Extent([row_bytes, band_rows.min(rows - row), 1]);
            let rectangle = Rectangle {
                extent,
                ..part.rectangle
            }
            .shifted(slice * slice_pitch + row * row_pitch);
            // SAFETY: the command keeps `band`, whose bytes do not move with it.
            let source = unsafe { Place::host(band.as_ptr()) };
            copies.push(extent.copy(source, Part { rectangle, ..part }.destination()));
        }
    }
    Ok(enqueue(copies).keeping((part.memory.share(), band)))
}
