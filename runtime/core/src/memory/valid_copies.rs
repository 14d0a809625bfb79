//! Which copies of a buffer are current, byte range by byte range.

use std::ops::Range;

/// A set of a buffer's copies, one bit each. Empty means that the bytes were never written.
pub(super) type Copies = u128;

/// Consecutive runs that cover the buffer. Neighbours differ.
#[derive(Debug)]
pub(super) struct ValidCopies {
    runs: Vec<Run>,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    end: u64,
    copies: Copies,
}

impl ValidCopies {
    pub(super) fn new(size: u64, copies: Copies) -> Self {
        Self {
            runs: vec![Run { end: size, copies }],
        }
    }

    /// The parts of `range`, each with the copies that hold it.
    fn parts(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, Copies)> {
        let first = self.runs.partition_point(|run| run.end <= range.start);
        let mut start = range.start;
        self.runs[first..].iter().map_while(move |run| {
            let part = start..run.end.min(range.end);
            start = run.end;
            (!part.is_empty()).then_some((part, run.copies))
        })
    }

    /// The first part of `range` that has been written and that `copy` lacks.
    pub(super) fn first_missing(
        &self,
        range: Range<u64>,
        copy: Copies,
    ) -> Option<(Range<u64>, Copies)> {
        self.parts(range)
            .find(|(_, copies)| *copies != 0 && copies & copy == 0)
    }

    /// Replaces the valid copies of every part of `range`.
    pub(super) fn update(&mut self, range: Range<u64>, change: impl Fn(Copies) -> Copies) {
        let unchanged = |(_, copies): (Range<u64>, Copies)| change(copies) == copies;
        if self.parts(range.clone()).all(unchanged) {
            return;
        }
        let (first, last) = (self.split_at(range.start), self.split_at(range.end));
        for run in &mut self.runs[first..last] {
            run.copies = change(run.copies);
        }
        self.runs.dedup_by(|later, earlier| {
            let same = later.copies == earlier.copies;
            if same {
                earlier.end = later.end;
            }
            same
        });
    }

    /// Makes `offset` a boundary, and returns the index of the run that starts there.
    fn split_at(&mut self, offset: u64) -> usize {
        if offset == 0 {
            return 0;
        }
        let index = self.runs.partition_point(|run| run.end < offset);
        let Run { end, copies } = self.runs[index];
        if end != offset {
            self.runs.insert(
                index,
                Run {
                    end: offset,
                    copies,
                },
            );
        }
        index + 1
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
        fn agrees_with_one_entry_for_each_byte(
            steps in prop::collection::vec((0..=32u64, 0..=32u64, 0..3u32, any::<bool>()), 1..40)
        ) {
            let mut valid = ValidCopies::new(32, 0);
            let mut model = [0 as Copies; 32];
            for (a, b, bit, is_write) in steps {
                let (range, copy) = (a.min(b)..a.max(b), 1 << bit);
                let lacks = |at: &u64| model[*at as usize] != 0 && model[*at as usize] & copy == 0;
                let missing = valid.first_missing(range.clone(), copy);
                prop_assert_eq!(missing.map(|(part, _)| part.start), range.clone().find(lacks));

                let change = |copies| if is_write { copy } else { copies | copy };
                valid.update(range.clone(), change);
                range.for_each(|at| model[at as usize] = change(model[at as usize]));
                let bytes = valid.parts(0..32).flat_map(|(part, copies)| part.map(move |_| copies));
                prop_assert_eq!(bytes.collect::<Vec<_>>(), model);
                prop_assert!(valid.runs.windows(2).all(|pair| pair[0].copies != pair[1].copies));
            }
        }
    }
}
