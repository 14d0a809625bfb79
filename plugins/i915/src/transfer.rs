//! Copies and fills. The GPU's memory is the host's, so the processor does them.

use gantry_sdk::Fill;
use gantry_sdk::abi::GantryCopy;
use gantry_sdk::native::copy_rows;

/// A multiple of every pattern's size.
const FILL_BLOCK_BYTES: usize = 4096;

/// # Safety
///
/// Both sides are mapped, and nothing else uses them.
pub(crate) unsafe fn copy(copy: &GantryCopy) {
    // SAFETY: the caller's promise.
    unsafe { copy_rows(copy, 0..copy.total_bytes()) }
}

/// # Safety
///
/// The range is mapped, and nothing else uses it.
pub(crate) unsafe fn fill(fill: &Fill<'_>) {
    // Never copied from the range itself, which may be uncached.
    let block = fill.pattern.repeat(FILL_BLOCK_BYTES / fill.pattern.len());
    // SAFETY: the caller's promise.
    let range =
        unsafe { std::slice::from_raw_parts_mut(fill.address as *mut u8, fill.size as usize) };
    for piece in range.chunks_mut(block.len()) {
        piece.copy_from_slice(&block[..piece.len()]);
    }
}
