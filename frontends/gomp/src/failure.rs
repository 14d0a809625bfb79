//! What a failure means, given libgomp's device lock.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use gantry_core::trace::{Kind, Span};
use gantry_core::{Error, ErrorKind, Result};

/// How many hooks are running that libgomp may hold its lock over.
static UNDER_LOCK: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    pub(crate) fn on_exit(
        handler: extern "C" fn(c_int, *mut c_void),
        argument: *mut c_void,
    ) -> c_int;
}

/// Something that the program needs and Gantry cannot do right.
pub(crate) fn refusal(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause.to_string())
}

fn guard<T>(action: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _span = Span::begin(Kind::Call, action);
    let panicked = |_| Err(Error::new(ErrorKind::Failed, "internal error"));
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked)
}

/// For a hook that can report failure. libgomp then releases its lock and ends the process.
pub(crate) fn reporting<T>(action: &'static str, body: impl FnOnce() -> Result<T>) -> Option<T> {
    UNDER_LOCK.fetch_add(1, Ordering::AcqRel);
    let outcome = guard(action, body);
    UNDER_LOCK.fetch_sub(1, Ordering::AcqRel);
    let report = |error: &Error| gantry_core::report_fatal(format_args!("{action}: {error}"));
    outcome.inspect_err(report).ok()
}

/// For a launch, which cannot report failure, and over which libgomp holds no lock.
pub(crate) fn or_end_process<T>(action: &'static str, body: impl FnOnce() -> Result<T>) -> T {
    guard(action, body)
        .unwrap_or_else(|error| gantry_core::end_process(format_args!("{action}: {error}")))
}

/// Keeps libgomp's exit handler from waiting for ever for the lock of a hook that is stuck. Ours
/// must be registered after it, to run before it.
pub(crate) fn watch_exit() {
    extern "C" fn limit_if_stuck(status: c_int, _argument: *mut c_void) {
        if UNDER_LOCK.load(Ordering::Acquire) > 0 {
            gantry_core::limit_exit(status);
        }
    }
    static REGISTER: Once = Once::new();
    // SAFETY: the library is never unloaded, so the handler stays valid.
    REGISTER.call_once(|| _ = unsafe { on_exit(limit_if_stuck, std::ptr::null_mut()) });
}
