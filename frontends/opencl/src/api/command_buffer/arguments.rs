//! The runs of C parameters that the command buffer's entry points share.

use std::ffi::c_void;

use opencl_sys::*;

use crate::boundary::{Argument, Handle, Handles, List, Object, Out, Properties};
use crate::error::{Result, require};
use crate::objects::{CommandBuffer, Queue};

/// The first three parameters of a call that records: `command_buffer`, `command_queue` and
/// `properties`.
pub(crate) struct Recorder {
    command_buffer: Handle<CommandBuffer>,
    command_queue: Handle<Queue>,
    pub(super) properties: Properties,
}

impl Recorder {
    /// The command buffer, if it takes a command that waits for `sync_points`.
    pub(super) fn open(&self, sync_points: &SyncPoints) -> Result<&Object<CommandBuffer>> {
        let buffer = self.command_buffer.get()?;
        require!(
            self.command_queue.is_null(),
            CL_INVALID_COMMAND_QUEUE,
            "command_queue is not NULL, but a command buffer records only for its own queue"
        );
        buffer.require_recording()?;
        let wait_list = sync_points.wait_list.get();
        let wait_list =
            wait_list.map_err(|it| it.with_code(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR))?;
        for (index, &point) in wait_list.iter().enumerate() {
            require!(
                buffer.has_sync_point(point),
                CL_INVALID_SYNC_POINT_WAIT_LIST_KHR,
                "sync_point_wait_list[{index}] is {point}, which is no sync point of command_buffer"
            );
        }
        Ok(buffer)
    }
}

impl Argument for Recorder {
    type First = *mut c_void;
    type Second = *mut c_void;
    type Third = *const u64;

    unsafe fn from_c(
        _: &'static str,
        command_buffer: *mut c_void,
        command_queue: *mut c_void,
        properties: *const u64,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                command_buffer: Handle::new("command_buffer", command_buffer),
                command_queue: Handle::new("command_queue", command_queue),
                properties: Properties::from_c("properties", properties, (), ()),
            }
        }
    }

    unsafe fn subject(command_buffer: *mut c_void, _: *mut c_void, _: *const u64) -> *mut c_void {
        command_buffer
    }
}

/// A recorded command's wait list, and the place for its own sync point.
pub(crate) struct SyncPoints {
    wait_list: List<cl_sync_point_khr>,
    pub(super) result: Out<cl_sync_point_khr>,
}

impl Argument for SyncPoints {
    type First = cl_uint;
    type Second = *const cl_sync_point_khr;
    type Third = *mut cl_sync_point_khr;

    unsafe fn from_c(
        _: &'static str,
        count: cl_uint,
        list: Self::Second,
        result: Self::Third,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                wait_list: List::from_c("sync_point_wait_list", count, list, ()),
                result: Out::from_c("sync_point", result, (), ()),
            }
        }
    }
}

/// The first three parameters of `clEnqueueCommandBufferKHR`. The list is usually empty, so an error
/// goes to the command buffer's context.
pub(crate) struct QueuesAndBuffer {
    pub(super) queues: Handles<Queue>,
    pub(super) command_buffer: Handle<CommandBuffer>,
}

impl Argument for QueuesAndBuffer {
    type First = cl_uint;
    type Second = *const *mut c_void;
    type Third = *mut c_void;

    unsafe fn from_c(
        _: &'static str,
        count: cl_uint,
        queues: Self::Second,
        command_buffer: *mut c_void,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                queues: Handles::from_c("queues", count, queues, ()),
                command_buffer: Handle::new("command_buffer", command_buffer),
            }
        }
    }

    unsafe fn subject(_: cl_uint, _: Self::Second, command_buffer: *mut c_void) -> *mut c_void {
        command_buffer
    }
}
