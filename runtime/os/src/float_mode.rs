//! The floating-point environment: rounding, denormals, traps and exception flags.

use crate::processor::{SavedFloatMode, set_flushing_float_mode};

/// Runs `body` in the default floating-point mode, then restores the thread's mode and flags.
#[inline]
pub fn with_default_float_mode<T>(body: impl FnOnce() -> T) -> T {
    let _restore = SavedFloatMode::enter_default();
    call(body)
}

/// Makes kernels treat denormal inputs and results as zero, until [`with_default_float_mode`] returns.
///
/// # Safety
///
/// No Rust code does floating-point arithmetic on this thread before then.
pub unsafe fn flush_denormals() {
    set_flushing_float_mode();
}

/// Rust assumes that the mode never changes, so it could move inlined arithmetic across the change.
#[inline(never)]
fn call<T>(body: impl FnOnce() -> T) -> T {
    std::hint::black_box(body)()
}
