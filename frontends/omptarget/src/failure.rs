//! What a failure means: OpenMP constructs cannot return one, so it ends the process.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gantry_core::trace::{Kind, Span};
use gantry_core::{Error, ErrorKind};
use gantry_os::fork::HoldOff;

use crate::abi::Ident;

/// A mistake in the program, or something that it needs and Gantry lacks.
pub(crate) fn refusal(cause: impl Display) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause.to_string())
}

/// Ends the process with one message. Every lock has been released by returning `error` this far.
///
/// # Safety
///
/// `location` is null or what clang passed.
pub(crate) unsafe fn fatal(construct: &str, location: *const Ident, error: &Error) -> ! {
    // SAFETY: the caller's promise.
    let place = unsafe { Ident::place(location) };
    gantry_core::end_process(format_args!("{construct}{place}: {error}"))
}

/// Surrounds every exported function: traces it, and keeps a panic from crossing into the program.
pub(crate) fn guard<T>(function: &'static str, body: impl FnOnce() -> T) -> T {
    let _span = Span::begin(Kind::Call, function);
    // A forked child keeps the images and the mappings.
    let _no_fork = HoldOff::begin();
    gantry_os::reserve_stack();
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| gantry_core::end_process(format_args!("{function}: internal error")))
}
