//! What surrounds every entry point: the trace, the fork check, the panic guard and the error report.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gantry_core::log::{self, Level};
use gantry_core::trace::{self, Span};
use opencl_sys::*;

use super::handle::resolve;
use super::{Kind, Object, Ref, UserPointer, queries};
use crate::error::{Error, Result, error};
use crate::objects::{
    CommandBuffer, Context, Event, Kernel, Memory, MutableCommand, Program, Queue, Sampler,
};

/// What a creating call returns.
pub(crate) trait Created {
    fn into_c(self) -> (*mut c_void, Result<()>);
}

impl<T: Kind> Created for Ref<T> {
    fn into_c(self) -> (*mut c_void, Result<()>) {
        (self.into_handle(), Ok(()))
    }
}

impl Created for UserPointer {
    fn into_c(self) -> (*mut c_void, Result<()>) {
        (self.0, Ok(()))
    }
}

/// An object that is returned even if the call fails, as a program is for its link log.
pub(crate) struct CreatedWithError(pub *mut c_void, pub Result<()>);

impl Created for CreatedWithError {
    fn into_c(self) -> (*mut c_void, Result<()>) {
        (self.0, self.1)
    }
}

/// One call from the application.
pub(crate) struct Call {
    name: &'static str,
    /// The context whose callback hears of an error. It is held from the start, because a callback
    /// or another thread may release the call's arguments before it fails.
    audience: Option<Ref<Context>>,
    _span: Option<Span>,
}

impl Call {
    /// # Safety
    /// `subject` is null or a handle.
    #[inline]
    pub unsafe fn new(name: &'static str, subject: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        let context = unsafe { context_of(subject) };
        let audience = context.filter(|it| it.has_listener()).map(Object::share);
        Self {
            name,
            audience,
            _span: Span::begin(trace::Kind::Call, name),
        }
    }

    #[inline]
    pub fn status<T>(self, body: impl FnOnce() -> Result<T>) -> cl_int {
        match guard(body) {
            Ok(_) => CL_SUCCESS,
            Err(error) => self.report(&error),
        }
    }

    /// # Safety
    /// `errcode_ret` is null or writable.
    #[inline]
    pub unsafe fn create<T: Created>(
        self,
        errcode_ret: *mut cl_int,
        body: impl FnOnce() -> Result<T>,
    ) -> *mut c_void {
        let (pointer, outcome) = match guard(|| check_reserve().and_then(|()| body())) {
            Ok(created) => created.into_c(),
            Err(error) => (std::ptr::null_mut(), Err(error)),
        };
        let code = outcome.map_or_else(|error| self.report(&error), |()| CL_SUCCESS);
        if !errcode_ret.is_null() {
            // SAFETY: the caller's promise.
            unsafe { errcode_ret.write(code) };
        }
        pointer
    }

    #[cold]
    fn report(&self, error: &Error) -> cl_int {
        let message = error.describe(self.name);
        match error.query() {
            Some(query) => queries::log_unanswered(self.name, query, &message),
            None => log::write(Level::Error, &message),
        }
        if let Some(context) = &self.audience {
            context.tell(&message);
        }
        error.code()
    }
}

/// # Safety
/// `raw` is null or a handle that is valid for `'a`.
#[inline]
unsafe fn context_of<'a>(raw: *mut c_void) -> Option<&'a Object<Context>> {
    // SAFETY: the caller's promise.
    unsafe {
        resolve::<Context>(raw)
            .or_else(|| Some(&resolve::<Queue>(raw)?.context))
            .or_else(|| Some(&resolve::<Kernel>(raw)?.program.context))
            .or_else(|| Some(resolve::<Event>(raw)?.context()))
            .or_else(|| Some(&resolve::<Memory>(raw)?.context))
            .or_else(|| Some(&resolve::<Program>(raw)?.context))
            .or_else(|| Some(&resolve::<Sampler>(raw)?.context))
            .or_else(|| Some(&resolve::<CommandBuffer>(raw)?.queue.context))
            .or_else(|| Some(&resolve::<MutableCommand>(raw)?.kernel.program.context))
    }
}

#[inline]
fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    if gantry_os::fork::is_torn() {
        gantry_core::check_usable()?;
    }
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(panicked(&*panic)))
}

#[inline]
fn check_reserve() -> Result<()> {
    let checked = gantry_core::check_reserve();
    checked.map_err(|error| Error::from(error).with_code(CL_OUT_OF_HOST_MEMORY))
}

#[cold]
fn panicked(panic: &(dyn std::any::Any + Send)) -> Error {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or(panic.downcast_ref::<&str>().copied());
    error!(
        CL_OUT_OF_RESOURCES,
        "internal error: {}",
        message.unwrap_or("a panic")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = guard::<()>(|| panic!("slot {} is empty", 3)).unwrap_err();
        assert_eq!(
            error.describe("clFinish"),
            "clFinish: internal error: slot 3 is empty (CL_OUT_OF_RESOURCES)"
        );
    }
}
