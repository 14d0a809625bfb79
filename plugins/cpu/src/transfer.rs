//! Copies and fills as pieces of a fixed number of bytes.

use std::ops::Range;

use gantry_sdk::Fill;
use gantry_sdk::abi::GantryCopy;
use gantry_sdk::native::copy_rows;
use gantry_sdk::os::processor::copy_past_caches;

/// A multiple of every pattern's size, and worth waking a thread for.
const PIECE_BYTES: u64 = 256 << 10;
const MAX_PATTERN_BYTES: usize = 128;
/// A copy this large would not stay in the cache, so reading its destination first is waste.
const UNCACHED_BYTES: u64 = 24 << 20;

pub(crate) enum Transfer {
    Copy(GantryCopy),
    Fill {
        address: u64,
        size: u64,
        pattern: [u8; MAX_PATTERN_BYTES],
    },
}

impl Transfer {
    pub(crate) fn fill(fill: &Fill<'_>) -> Self {
        Self::Fill {
            address: fill.address,
            size: fill.size,
            pattern: std::array::from_fn(|index| fill.pattern[index % fill.pattern.len()]),
        }
    }

    pub(crate) fn bytes(&self) -> u64 {
        match self {
            Self::Copy(copy) => copy.total_bytes(),
            Self::Fill { size, .. } => *size,
        }
    }

    pub(crate) fn pieces(&self) -> u64 {
        self.bytes().div_ceil(PIECE_BYTES)
    }

    /// # Safety
    ///
    /// The memory that the transfer names is still valid.
    pub(crate) unsafe fn run(&self, pieces: Range<u64>) {
        let bytes = pieces.start * PIECE_BYTES..self.bytes().min(pieces.end * PIECE_BYTES);
        match self {
            Self::Copy(copy) if bypasses_cache(copy) => {
                let (from, to) = (
                    copy.source.address + bytes.start,
                    copy.destination.address + bytes.start,
                );
                // SAFETY: the caller's promise, and the sides do not overlap.
                unsafe { copy_past_caches(from as _, to as _, (bytes.end - bytes.start) as usize) };
            }
            // SAFETY: the caller's promise.
            Self::Copy(copy) => unsafe { copy_rows(copy, bytes) },
            Self::Fill {
                address, pattern, ..
            } => {
                let (start, length) = (address + bytes.start, bytes.end - bytes.start);
                // SAFETY: the caller's promise, and no other thread has these pieces.
                let target = unsafe { std::slice::from_raw_parts_mut(start as _, length as usize) };
                let (lines, rest) = target.as_chunks_mut::<MAX_PATTERN_BYTES>();
                lines.fill(*pattern);
                rest.copy_from_slice(&pattern[..rest.len()]);
            }
        }
    }
}

fn bypasses_cache(copy: &GantryCopy) -> bool {
    let distance = copy.source.address.abs_diff(copy.destination.address);
    copy.rows * copy.slices == 1 && (UNCACHED_BYTES..=distance).contains(&copy.row_bytes)
}
