//! Recording copies, fills and barriers. Each is checked and built as its enqueue is.

use opencl_sys::*;

use super::arguments::{Recorder, SyncPoints};
use crate::api::shared_memory::{copy_pointers, fill_pointer, require_svm};
use crate::api::{image_transfer, transfer};
use crate::boundary::{Bytes, Handle, In, Out, Triple, UserPointer, entry_point};
use crate::error::{Result, require};
use crate::objects::{Enqueue, Memory, Queue};

fn record(
    recorder: &Recorder,
    sync_points: &SyncPoints,
    mutable_handle: &Out<cl_mutable_command_khr>,
    command: impl FnOnce(&Queue) -> Result<Enqueue>,
) -> Result<()> {
    let buffer = recorder.open(sync_points)?;
    recorder.properties.with_names_among(&[])?;
    require!(
        !mutable_handle.is_wanted(),
        CL_INVALID_VALUE,
        "mutable_handle is not NULL, but only a launch has one"
    );
    let (sync_point, _) = buffer.append(Some(command(&buffer.queue)?.into_step()))?;
    sync_points.result.set(sync_point);
    Ok(())
}

#[entry_point(clCommandBarrierWithWaitListKHR)]
fn barrier(
    recorder: Recorder,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |_| {
        Ok(Enqueue::new(CL_COMMAND_BARRIER, []))
    })
}

#[entry_point(clCommandCopyBufferKHR)]
fn copy_buffer(
    recorder: Recorder,
    src_buffer: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        transfer::copy_command(queue, src_buffer, dst_buffer, src_offset, dst_offset, size)
    })
}

#[entry_point(clCommandCopyBufferRectKHR)]
fn copy_rectangle(
    recorder: Recorder,
    src_buffer: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    src_row_pitch: usize,
    src_slice_pitch: usize,
    dst_row_pitch: usize,
    dst_slice_pitch: usize,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        transfer::copy_rectangle_command(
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
        )
    })
}

#[entry_point(clCommandFillBufferKHR)]
fn fill_buffer(
    recorder: Recorder,
    buffer: Handle<Memory>,
    pattern: Bytes,
    offset: usize,
    size: usize,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        transfer::fill_command(queue, buffer, pattern, offset, size)
    })
}

#[entry_point(clCommandCopyImageKHR)]
fn copy_image(
    recorder: Recorder,
    src_image: Handle<Memory>,
    dst_image: Handle<Memory>,
    src_origin: Triple,
    dst_origin: Triple,
    region: Triple,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        image_transfer::copy_command(queue, src_image, dst_image, src_origin, dst_origin, region)
    })
}

#[entry_point(clCommandCopyImageToBufferKHR)]
fn copy_image_to_buffer(
    recorder: Recorder,
    src_image: Handle<Memory>,
    dst_buffer: Handle<Memory>,
    src_origin: Triple,
    region: Triple,
    dst_offset: usize,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        image_transfer::copy_to_buffer_command(
            queue, src_image, dst_buffer, src_origin, region, dst_offset,
        )
    })
}

#[entry_point(clCommandCopyBufferToImageKHR)]
fn copy_buffer_to_image(
    recorder: Recorder,
    src_buffer: Handle<Memory>,
    dst_image: Handle<Memory>,
    src_offset: usize,
    dst_origin: Triple,
    region: Triple,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        image_transfer::copy_from_buffer_command(
            queue, src_buffer, dst_image, src_offset, dst_origin, region,
        )
    })
}

#[entry_point(clCommandFillImageKHR)]
fn fill_image(
    recorder: Recorder,
    image: Handle<Memory>,
    fill_color: In<[[u8; 4]; 4]>,
    origin: Triple,
    region: Triple,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        image_transfer::fill_command(queue, image, fill_color, origin, region)
    })
}

#[entry_point(clCommandSVMMemcpyKHR)]
fn copy_shared(
    recorder: Recorder,
    dst_ptr: UserPointer,
    src_ptr: UserPointer,
    size: usize,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        require_svm(queue)?;
        copy_pointers(CL_COMMAND_SVM_MEMCPY, queue, dst_ptr, src_ptr, size, None)
    })
}

#[entry_point(clCommandSVMMemFillKHR)]
fn fill_shared(
    recorder: Recorder,
    svm_ptr: UserPointer,
    pattern: Bytes,
    size: usize,
    sync_points: SyncPoints,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    record(&recorder, &sync_points, &mutable_handle, |queue| {
        require_svm(queue)?;
        fill_pointer(
            CL_COMMAND_SVM_MEMFILL,
            queue,
            ("svm_ptr", svm_ptr),
            &pattern,
            size,
        )
    })
}
