//! A value for each byte of a range, stored as runs of equal values.

use std::collections::BTreeMap;
use std::ops::Range;

/// Consecutive runs that cover the bytes from 0 to `size`. Neighbours differ.
#[derive(Debug)]
pub(super) struct Runs<T> {
    /// Each run but the last, by its end. So a single run, the usual case, needs no allocation.
    earlier: BTreeMap<u64, T>,
    last: T,
    size: u64,
}

impl<T: Copy + Eq> Runs<T> {
    pub(super) fn new(size: u64, value: T) -> Self {
        Self {
            earlier: BTreeMap::new(),
            last: value,
            size,
        }
    }

    /// The parts of `range`, each with its value.
    pub(super) fn parts(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, T)> {
        let mut start = range.start;
        std::iter::from_fn(move || {
            (start < range.end).then(|| {
                let (end, value) = self.run_at(start);
                let part = start..end.min(range.end);
                start = part.end;
                (part, value)
            })
        })
    }

    /// Replaces the value of every part of `range`.
    pub(super) fn update(&mut self, range: Range<u64>, change: impl Fn(T) -> T) {
        let is_unchanged = |(_, value)| change(value) == value;
        if self.parts(range.clone()).all(is_unchanged) {
            return;
        }
        self.split_at(range.start);
        self.split_at(range.end);
        for (_, value) in self.earlier.range_mut(range.start + 1..=range.end) {
            *value = change(*value);
        }
        if range.end == self.size {
            self.last = change(self.last);
        }
        let mut next = range.start;
        while let Some((&end, &value)) = self.earlier.range(next..range.end + 1).next() {
            if self.run_at(end).1 == value {
                self.earlier.remove(&end);
            }
            next = end + 1;
        }
    }

    /// The end and the value of the run that a byte lies in.
    #[inline]
    fn run_at(&self, offset: u64) -> (u64, T) {
        if self.earlier.is_empty() {
            return (self.size, self.last);
        }
        self.search(offset)
    }

    fn search(&self, offset: u64) -> (u64, T) {
        let found = self.earlier.range(offset + 1..).next();
        found.map_or((self.size, self.last), |(&end, &value)| (end, value))
    }

    /// Makes `offset` the boundary of two runs.
    fn split_at(&mut self, offset: u64) {
        if 0 < offset && offset < self.size {
            self.earlier.insert(offset, self.run_at(offset - 1).1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn agrees_with_one_entry_for_each_byte(
            steps in prop::collection::vec((0..=32u64, 0..=32u64, 0..3u32, any::<bool>()), 1..40)
        ) {
            let (mut runs, mut model) = (Runs::new(32, 0), [0; 32]);
            for (a, b, bit, replaces) in steps {
                let range = a.min(b)..a.max(b);
                let bytes = runs.parts(range.clone()).flat_map(|(part, value)| part.map(move |_| value));
                prop_assert!(bytes.eq(range.clone().map(|at| model[at as usize])));

                let change = |value| if replaces { 1 << bit } else { value | 1 << bit };
                runs.update(range.clone(), change);
                range.for_each(|at| model[at as usize] = change(model[at as usize]));
                let parts = runs.parts(0..32).map(|(part, value)| vec![value; part.count()]);
                prop_assert_eq!(Vec::from_iter(parts), Vec::from_iter(model.chunk_by(|a, b| a == b)));
            }
        }
    }

    thread_local!(static COMPARISONS: Cell<u64> = const { Cell::new(0) });

    #[derive(Clone, Copy, Eq)]
    struct Counted(bool);

    impl PartialEq for Counted {
        fn eq(&self, other: &Self) -> bool {
            COMPARISONS.set(COMPARISONS.get() + 1);
            self.0 == other.0
        }
    }

    #[test]
    fn an_update_looks_only_at_its_own_runs() {
        const UPDATES: u64 = 1000;
        let mut runs = Runs::new(2 * UPDATES, Counted(false));
        for index in 0..UPDATES {
            runs.update(2 * index..2 * index + 1, |_| Counted(true));
        }
        assert_eq!(runs.parts(0..2 * UPDATES).count() as u64, 2 * UPDATES);
        assert!(COMPARISONS.get() <= 3 * UPDATES);
    }
}
