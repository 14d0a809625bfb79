//! Which host ranges have a copy on a device. Nothing here calls a device.

use std::collections::BTreeMap;
use std::ops::Range;

use gantry_core::Allocation;

/// One mapped range.
#[derive(Default)]
pub(super) struct Entry {
    pub(super) host: Range<u64>,
    /// The base address of the item that created it, as `p` is that of `p[100:10]`.
    pub(super) base: Option<u64>,
    pub(super) device_begin: u64,
    /// That item as the source writes it, if there is a log.
    pub(super) name: Option<String>,
    /// Copies that are under way share it, since another thread may remove the entry meanwhile.
    pub(super) storage: Option<Allocation>,
    /// A declared variable or an associated pointer, which no construct unmaps.
    pub(super) is_permanent: bool,
    /// A declared constant. Each side has its value already, in memory that cannot be written.
    pub(super) is_constant: bool,
    pub(super) references: u64,
    /// References from `ompx_hold`, which `delete` leaves alone.
    pub(super) holds: u64,
    /// The construct that last counted it. Each counts it once, however many items it covers.
    pub(super) counted_by: u64,
    /// The construct that is filling or emptying it. Others wait for that.
    pub(super) busy_with: Option<u64>,
    /// The device's value of each attached pointer, by the pointer's host address.
    pub(super) attached: BTreeMap<u64, u64>,
}

impl Entry {
    pub(super) fn translate(&self, host: u64) -> u64 {
        (self.device_begin).wrapping_add(host.wrapping_sub(self.host.start))
    }

    pub(super) fn contains(&self, range: &Range<u64>) -> bool {
        self.host.start <= range.start && range.end <= self.host.end
    }

    /// Whether `address` is in OpenMP's extended address range, which stretches to the base.
    fn extends_to(&self, address: u64) -> bool {
        let base = self.base.unwrap_or(self.host.start);
        (base.min(self.host.start)..=base.max(self.host.end - 1)).contains(&address)
    }

    pub(super) fn is_unreferenced(&self) -> bool {
        !self.is_permanent && self.references == 0 && self.holds == 0
    }
}

/// Entries by their first address. They never overlap.
#[derive(Default)]
pub(super) struct Table {
    entries: BTreeMap<u64, Entry>,
    constructs: u64,
}

impl Table {
    /// A number that no other construct has.
    pub(super) fn begin_construct(&mut self) -> u64 {
        self.constructs += 1;
        self.constructs
    }

    /// An entry that overlaps `range`, or holds its start if it is empty.
    pub(super) fn find(&mut self, range: &Range<u64>) -> Option<&mut Entry> {
        let last = range.end.saturating_sub(1).max(range.start);
        let (_, entry) = self.entries.range_mut(..=last).next_back()?;
        (entry.host.end > range.start).then_some(entry)
    }

    /// Every entry that overlaps `range`, from the last to the first.
    pub(super) fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &Entry> {
        let below = self.entries.range(..range.end).rev();
        (below.map(|(_, entry)| entry)).take_while(move |entry| entry.host.end > range.start)
    }

    /// As [`Self::find`], but an empty range is a pointer, which may lie outside the section that
    /// was mapped through it. An entry that another thread has yet to allocate is not found.
    pub(super) fn find_object(&mut self, range: &Range<u64>) -> Option<&mut Entry> {
        if !range.is_empty() {
            return self.find(range).filter(|entry| entry.device_begin != 0);
        }
        let below = self.entries.range(..=range.start).next_back();
        let above = self.entries.range(range.start..).next();
        let mut neighbours = below.into_iter().chain(above);
        let (&start, _) = neighbours.find(|(_, entry)| entry.extends_to(range.start))?;
        self.get(start).filter(|entry| entry.device_begin != 0)
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        self.entries.insert(entry.host.start, entry);
    }

    pub(super) fn get(&mut self, start: u64) -> Option<&mut Entry> {
        self.entries.get_mut(&start)
    }

    pub(super) fn remove(&mut self, start: u64) -> Option<Entry> {
        let entry = self.entries.remove(&start)?;
        gantry_watch::unmap(entry.device_begin..entry.device_begin + 1);
        Some(entry)
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }
}
