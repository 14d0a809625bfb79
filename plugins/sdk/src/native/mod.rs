//! For devices whose kernels run on the host's processor.

mod call;
mod code;
mod groups;
mod scratch;

use std::ops::Range;

pub use call::{call_with_words, has_stack_for_kernel};
pub use code::{Code, Function};
pub use groups::{GroupLaunch, kernel_info};

use crate::Launch;
use crate::abi::{GantryCopy, GantryCopySide};

/// The parameters of a launch of a foreign kernel.
pub fn words(launch: &Launch<'_>) -> Vec<u64> {
    let words = launch.arguments.as_chunks().0.iter();
    words.map(|word| u64::from_ne_bytes(*word)).collect()
}

/// Performs part of a copy: `bytes`, counted as if the rows were packed.
///
/// # Safety
///
/// Both sides are valid host memory.
pub unsafe fn copy_rows(copy: &GantryCopy, bytes: Range<u64>) {
    let mut next = bytes.start;
    while next < bytes.end {
        let (row, column) = (next / copy.row_bytes, next % copy.row_bytes);
        let (slice, row) = (row / copy.rows, row % copy.rows);
        let at = |side: GantryCopySide| {
            (side.address + slice * side.slice_pitch + row * side.row_pitch + column) as *mut u8
        };
        let length = (copy.row_bytes - column).min(bytes.end - next);
        // SAFETY: the stretch lies inside one row of each side.
        unsafe { std::ptr::copy(at(copy.source), at(copy.destination), length as usize) };
        next += length;
    }
}
