//! Which bytes of a buffer have been written.
//!
//! The host's writes count from when they are enqueued, and a copy counts as a write whatever its
//! source holds. So a read may be missed, but none is reported wrongly.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use gantry_compiler::ArgumentKind;
use gantry_core::{Arguments, Buffer};

use super::Checker;

const WORD_BITS: u64 = u64::BITS as u64;

/// A bit for each byte.
pub(super) struct Written {
    words: Vec<AtomicU64>,
    /// The words before this one are known to be full.
    first_gap: AtomicUsize,
}

/// Starts to follow a new buffer that has no contents. Any other counts as written.
pub fn track(buffer: &Buffer) {
    if gantry_findings::is_thorough() {
        let word_count = buffer.size().div_ceil(WORD_BITS);
        let written = Written {
            words: (0..word_count).map(|_| AtomicU64::new(0)).collect(),
            first_gap: AtomicUsize::new(0),
        };
        written.mark(buffer.size()..word_count * WORD_BITS);
        buffer.attach(Arc::new(written));
    }
}

/// Notes a write by the host or by a copy.
pub fn mark(buffer: &Buffer, range: Range<u64>) {
    if let Some(written) = Written::of(buffer) {
        written.mark(range);
    }
}

/// Takes all that a launch may write without the watcher's knowledge to be written.
pub(super) fn assume_unseen_writes(checker: &Checker, arguments: &Arguments) {
    let sees_all = checker.is_watched() && !checker.checks.has_unseen_writes;
    let is_image = |offset| {
        let mut declared = checker.info.arguments.iter();
        declared.any(|it| it.offset == offset && it.kind == ArgumentKind::Image)
    };
    let bound = arguments
        .bindings()
        .filter(|(offset, _)| !sees_all || is_image(*offset));
    let reached = arguments.reached().iter().filter(|_| !sees_all);
    for binding in bound
        .map(|(_, binding)| binding)
        .chain(reached)
        .filter(|it| it.is_written)
    {
        let region = &binding.region;
        mark(&region.buffer, region.offset..region.offset + region.size);
    }
}

impl Written {
    /// `None` once all of the buffer has been written.
    pub fn of(buffer: &Buffer) -> Option<&Arc<Self>> {
        buffer
            .attachment::<Arc<Self>>()
            .filter(|written| written.has_gap())
    }

    fn has_gap(&self) -> bool {
        let start = self.first_gap.load(Relaxed);
        let full = self.words[start..]
            .iter()
            .take_while(|word| word.load(Relaxed) == u64::MAX);
        let gap = start + full.count();
        self.first_gap.store(gap, Relaxed);
        gap < self.words.len()
    }

    /// Each word that a range touches, with the range's bits in it.
    fn masks(&self, range: Range<u64>) -> impl Iterator<Item = (&AtomicU64, u64)> {
        let mut next = range.start;
        std::iter::from_fn(move || {
            let first = next % WORD_BITS;
            let count = (WORD_BITS - first).min(range.end.saturating_sub(next));
            let word = self
                .words
                .get((next / WORD_BITS) as usize)
                .filter(|_| count > 0)?;
            next += count;
            Some((word, (u64::MAX >> (WORD_BITS - count)) << first))
        })
    }

    pub fn mark(&self, range: Range<u64>) {
        for (word, mask) in self.masks(range) {
            if word.load(Relaxed) & mask != mask {
                word.fetch_or(mask, Relaxed);
            }
        }
    }

    pub fn has_any(&self, range: Range<u64>) -> bool {
        self.masks(range)
            .any(|(word, mask)| word.load(Relaxed) & mask != 0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn agrees_with_a_flag_for_each_byte(ranges in prop::collection::vec((0..256u64, 0..150u64, any::<bool>()), 1..20)) {
            let written = Written { words: (0..4).map(|_| AtomicU64::new(0)).collect(), first_gap: AtomicUsize::new(0) };
            let mut flags = [false; 256];
            for (start, length, is_write) in ranges {
                let end = (start + length).min(256);
                let model = &mut flags[start as usize..end as usize];
                if is_write {
                    written.mark(start..end);
                    model.fill(true);
                }
                prop_assert_eq!(written.has_any(start..end), model.contains(&true));
                prop_assert_eq!(written.has_gap(), flags.contains(&false));
            }
        }
    }
}
