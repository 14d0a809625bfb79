//! The causes that hooks give for their failures.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;

use gantry_abi::{GANTRY_OK, GantryStatus};

use crate::log::{self, Level};

thread_local! {
    // Has no destructor, so that it still works in exit handlers.
    static LAST_ERROR: Cell<Option<ManuallyDrop<String>>> = const { Cell::new(None) };
}

pub(crate) fn replace_error(message: Option<String>) -> Option<String> {
    let earlier = LAST_ERROR.replace(message.map(ManuallyDrop::new));
    earlier.map(ManuallyDrop::into_inner)
}

/// The cause that the hook which has just failed on this thread gave.
pub(crate) fn take_error(status: GantryStatus) -> String {
    replace_error(None).unwrap_or_else(|| format!("status {status}, with no cause given"))
}

/// Copies a plugin's string.
///
/// # Safety
///
/// `text` is null or ends in NUL.
pub(crate) unsafe fn copy_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// Says how a `fini` hook ended. `gantry check` reads these lines, since no caller is left to tell.
pub(crate) fn log_fini(owner: impl std::fmt::Display, status: GantryStatus) {
    if status == GANTRY_OK {
        return log::write(Level::Debug, format_args!("{owner}: fini succeeded"));
    }
    let cause = take_error(status);
    log::write(
        Level::Warning,
        format_args!("{owner}: fini failed: {cause}"),
    );
}
