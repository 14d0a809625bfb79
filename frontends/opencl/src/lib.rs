//! Gantry's OpenCL 3.1 front end: an installable client driver over the core.
//!
//! - `boundary` turns the application's pointers and handles into checked Rust values.
//! - `api` has the entry points. They check arguments and translate them into the core's commands.
//! - `objects` has the state behind each kind of handle.
//! - `sanitizer` finds misuses of those, for `gantry sanitize`.
//!
//! The loader finds everything through `clGetExtensionFunctionAddress`, the only exported symbol.
//! No lock here is held over a call into a plugin, the compiler or the application.

// An entry point has the parameters of its C function.
#[allow(clippy::too_many_arguments)]
mod api;
mod boundary;
mod error;
mod image;
mod objects;
mod rectangle;
mod sanitizer;
mod spirv;

use std::ffi::{c_char, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Returns an extension function, or null.
///
/// # Safety
///
/// `name` is null or a terminated string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe { boundary::extension_function(name) }
}

// A private version keeps this symbol from capturing calls meant for the loader's own.
#[cfg(not(test))]
std::arch::global_asm!(
    ".symver clGetExtensionFunctionAddress, clGetExtensionFunctionAddress@@GANTRY_ICD"
);

/// A panic has already failed the call in which it happened; later calls go on.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
