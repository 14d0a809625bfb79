//! Values for ranges of addresses that do not overlap.

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) struct RangeMap<T> {
    /// By start, each with its end.
    entries: BTreeMap<u64, (u64, T)>,
}

pub(crate) fn intersection(a: &Range<u64>, b: &Range<u64>) -> Range<u64> {
    a.start.max(b.start)..a.end.min(b.end)
}

impl<T> RangeMap<T> {
    pub(crate) const fn new() -> Self {
        Self {
            entries: BTreeMap::new(),
        }
    }

    /// Replaces the entries that `range` overlaps.
    pub(crate) fn insert(&mut self, range: Range<u64>, value: T) {
        if !range.is_empty() {
            self.take(&range);
            self.entries.insert(range.start, (range.end, value));
        }
    }

    /// Removes the entries that `range` overlaps, whole.
    pub(crate) fn take(&mut self, range: &Range<u64>) -> Vec<(Range<u64>, T)> {
        let starts = Vec::from_iter(self.overlapping(range).map(|(it, _)| it.start));
        let remove = |start| {
            let (end, value) = self.entries.remove(&start)?;
            Some((start..end, value))
        };
        starts.into_iter().filter_map(remove).collect()
    }

    /// From the last to the first.
    pub(crate) fn overlapping(
        &self,
        range: &Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, &T)> + use<'_, T> {
        let (low, below) = (range.start, self.entries.range(..range.end).rev());
        let entries = below.map(|(&start, (end, value))| (start..*end, value));
        entries.take_while(move |(it, _)| it.end > low)
    }

    /// As [`Self::overlapping`].
    pub(crate) fn overlapping_mut(
        &mut self,
        range: &Range<u64>,
    ) -> impl Iterator<Item = (Range<u64>, &mut T)> + use<'_, T> {
        let (low, below) = (range.start, self.entries.range_mut(..range.end).rev());
        let entries = below.map(|(&start, (end, value))| (start..*end, value));
        entries.take_while(move |(it, _)| it.end > low)
    }

    pub(crate) fn get(&self, address: u64) -> Option<(Range<u64>, &T)> {
        self.overlapping(&(address..address.saturating_add(1)))
            .next()
    }

    /// The space between the entries on either side of an address that lies in none.
    pub(crate) fn gap(&self, address: u64) -> Range<u64> {
        let below = self.entries.range(..=address).next_back();
        let above = self.entries.range(address..).next();
        below.map_or(0, |(_, (end, _))| *end)..above.map_or(u64::MAX, |(start, _)| *start)
    }

    /// From the start of the first entry to the end of the last.
    pub(crate) fn hull(&self) -> Option<Range<u64>> {
        let (start, _) = self.entries.first_key_value()?;
        let (_, (end, _)) = self.entries.last_key_value()?;
        Some(*start..*end)
    }
}

#[cfg(test)]
mod tests {
    use super::RangeMap;

    #[test]
    fn agrees_with_an_array_of_owners() {
        let mut seed = 1u64;
        let mut below = |limit: u64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
            (seed >> 33) % limit
        };
        let (mut map, mut owners) = (RangeMap::new(), [None; 80]);
        for id in 0..2000 {
            let start = below(64);
            let range = start..start + 1 + below(6);
            let bytes = range.start as usize..range.end as usize;
            let replaced = owners[bytes.clone()].to_vec();
            owners = owners.map(|owner| owner.filter(|_| !replaced.contains(&owner)));
            if below(3) == 0 {
                map.take(&range);
            } else {
                owners[bytes].fill(Some(id));
                map.insert(range, id);
            }
            for (address, owner) in (0..).zip(owners) {
                assert_eq!(map.get(address).map(|(_, id)| *id), owner);
                if owner.is_none() {
                    let gap = map.gap(address);
                    assert!(gap.contains(&address) && map.overlapping(&gap).next().is_none());
                }
            }
        }
    }
}
