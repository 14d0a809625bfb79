//! For devices whose kernels run on the host's processor.

mod call;
mod code;
mod groups;
mod scratch;

use std::ops::Range;

pub use call::has_stack_for_kernel;
pub use code::{Code, Function};
pub use gantry_os::processor::{ARCHITECTURE, call_with_words};
pub use groups::{GroupLaunch, kernel_info};

use crate::abi::{GantryCopy, GantryCopySide, GantryImageKind};
use crate::{Fill, Launch};

/// The kind of image that Gantry's compiler makes for the host's processor.
pub const OBJECT: GantryImageKind = if cfg!(target_arch = "aarch64") {
    crate::abi::GANTRY_IMAGE_AARCH64_OBJECT
} else {
    crate::abi::GANTRY_IMAGE_X86_OBJECT
};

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
    let is_packed = |side: GantryCopySide| {
        (copy.rows == 1 || side.row_pitch == copy.row_bytes)
            && (copy.slices == 1 || side.slice_pitch == copy.row_bytes * copy.rows)
    };
    let is_contiguous = is_packed(copy.source) && is_packed(copy.destination);
    let row_bytes = if is_contiguous {
        bytes.end.max(1)
    } else {
        copy.row_bytes
    };
    let (mut row, mut column) = (bytes.start / row_bytes, bytes.start % row_bytes);
    let mut left = bytes.end - bytes.start;
    while left > 0 {
        let at = |side| (copy.row_address(side, row) + column) as *mut u8;
        let length = left.min(row_bytes - column);
        // SAFETY: the stretch lies inside one row of each side, or in rows that adjoin on both.
        unsafe { std::ptr::copy(at(copy.source), at(copy.destination), length as usize) };
        (left, column, row) = (left - length, 0, row + 1);
    }
}

/// Performs a fill.
///
/// # Safety
///
/// The range is valid host memory, and nothing else uses it.
pub unsafe fn fill(fill: &Fill<'_>) {
    /// A multiple of every pattern's size.
    const BLOCK_BYTES: usize = 4096;
    // Never copied from the range itself, which may be uncached.
    let block = fill.pattern.repeat(BLOCK_BYTES / fill.pattern.len());
    // SAFETY: the caller's promise.
    let range =
        unsafe { std::slice::from_raw_parts_mut(fill.address as *mut u8, fill.size as usize) };
    for piece in range.chunks_mut(block.len()) {
        piece.copy_from_slice(&block[..piece.len()]);
    }
}
