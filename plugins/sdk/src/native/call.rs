//! Running machine code on the current thread, whoever owns that thread.

use std::cell::Cell;

use crate::abi::GANTRY_OBJECT_STACK_BYTES;

/// Whether a kernel fits on what is left of this thread's stack. A coroutine's never does.
pub fn has_stack_for_kernel() -> bool {
    thread_local! {
        static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    let (low, high) = BOUNDS.get().unwrap_or_else(gantry_os::stack_bounds);
    BOUNDS.set(Some((low, high)));
    let here = std::ptr::from_ref(std::hint::black_box(&low)) as usize;
    (low + 2 * GANTRY_OBJECT_STACK_BYTES..high).contains(&here)
}
