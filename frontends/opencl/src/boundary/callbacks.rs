//! The application's callbacks. No lock may be held while one runs.

use std::ffi::{CString, c_char, c_void};

use opencl_sys::*;

use super::UserPointer;
use super::arguments::passed_as_is;

/// Told of a context's errors.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct ContextNotify(
    unsafe extern "C" fn(*const c_char, *const c_void, usize, UserPointer),
);

/// Told that a program is built, or that an object is being destroyed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct ObjectNotify(unsafe extern "C" fn(*mut c_void, UserPointer));

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct EventNotify(unsafe extern "C" fn(cl_event, cl_int, UserPointer));

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct SvmFreeNotify(
    unsafe extern "C" fn(cl_command_queue, cl_uint, *mut UserPointer, UserPointer),
);

passed_as_is!(
    Option<ContextNotify>,
    Option<ObjectNotify>,
    Option<EventNotify>,
    Option<SvmFreeNotify>,
);

impl ContextNotify {
    pub fn call(self, message: &str, data: UserPointer) {
        let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: the application registered this function with this signature.
        unsafe { (self.0)(message.as_ptr(), std::ptr::null(), 0, data) }
    }
}

impl ObjectNotify {
    pub fn call(self, handle: *mut c_void, data: UserPointer) {
        // SAFETY: the application registered this function with this signature.
        unsafe { (self.0)(handle, data) }
    }
}

impl EventNotify {
    pub fn call(self, event: cl_event, status: cl_int, data: UserPointer) {
        // SAFETY: the application registered this function with this signature.
        unsafe { (self.0)(event, status, data) }
    }
}

impl SvmFreeNotify {
    pub fn call(self, queue: cl_command_queue, pointers: &mut [UserPointer], data: UserPointer) {
        // SAFETY: the application registered this function with this signature.
        unsafe {
            (self.0)(
                queue,
                pointers.len() as cl_uint,
                pointers.as_mut_ptr(),
                data,
            )
        }
    }
}
