//! Copies and fills as pieces of a fixed number of bytes.

use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
use std::ops::Range;

use gantry_sdk::Fill;
use gantry_sdk::abi::GantryCopy;
use gantry_sdk::native::copy_rows;

/// A multiple of every pattern's size, and worth waking a thread for.
const PIECE_BYTES: u64 = 256 << 10;
const MAX_PATTERN_BYTES: usize = 128;
/// A copy this large would not stay in the cache, so reading its destination first is waste.
const UNCACHED_BYTES: u64 = 24 << 20;
const LINE_BYTES: usize = 64;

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
                unsafe { stream(from as _, to as _, (bytes.end - bytes.start) as usize) };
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

/// Copies with stores that go straight to memory.
///
/// # Safety
///
/// Both sides have `length` valid bytes, and do not overlap.
unsafe fn stream(from: *const u8, to: *mut u8, length: usize) {
    let head = to.align_offset(LINE_BYTES).min(length);
    let tail = length - (length - head) % LINE_BYTES;
    // SAFETY: every access is within `length`, and the streaming stores are aligned and fenced.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for at in (head..tail).step_by(LINE_BYTES) {
            let line = from.add(at).cast::<[__m128i; 4]>().read_unaligned();
            for (index, quarter) in line.into_iter().enumerate() {
                _mm_stream_si128(to.add(at).cast::<__m128i>().add(index), quarter);
            }
        }
        _mm_sfence();
        to.add(tail)
            .copy_from_nonoverlapping(from.add(tail), length - tail);
    }
}

#[cfg(test)]
mod tests {
    use super::stream;

    #[test]
    fn streams_exactly_the_range_at_any_alignment() {
        let source: Vec<u8> = (1..=250).cycle().take(400).collect();
        for start in 0..70 {
            for length in [0, 1, 63, 64, 65, 128, 300] {
                let mut target = vec![0; 400];
                // SAFETY: both vectors hold these ranges.
                unsafe { stream(source[3..].as_ptr(), target[start..].as_mut_ptr(), length) };
                let mut expected = vec![0; 400];
                expected[start..][..length].copy_from_slice(&source[3..][..length]);
                assert_eq!(target, expected, "{length} bytes at {start}");
            }
        }
    }
}
