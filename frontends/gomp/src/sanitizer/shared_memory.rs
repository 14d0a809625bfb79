//! What libgomp would have mapped, if the device did not share the host's memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Mutex;

use gantry_os::fork::HoldOff;
use gantry_watch::Section;

use crate::loaded_objects::ObjectFile;
use crate::lock;
use crate::map_list::{Item, kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifetime {
    /// To the end of a construct.
    Structured,
    /// From `enter data` to `exit data`.
    Dynamic,
}

#[derive(Default)]
struct Entry {
    end: u64,
    structured: u64,
    dynamic: u64,
}

/// By their starts.
struct Table(BTreeMap<u64, Entry>);

static TABLE: Mutex<Table> = Mutex::new(Table(BTreeMap::new()));

/// What a structured construct has counted, and will copy back.
pub(super) struct Mapped {
    starts: BTreeSet<u64>,
    items: Vec<Item>,
}

fn with_table<T>(body: impl FnOnce(&mut Table) -> T) -> T {
    let _no_fork = HoldOff::begin();
    body(&mut lock(&TABLE))
}

fn range_of(item: &Item) -> Range<u64> {
    item.bytes().start as u64..item.bytes().end as u64
}

pub(super) fn lose_track(cause: &str) {
    gantry_watch::give_up(format_args!(
        "its device shares the host's memory, and it has {cause}"
    ));
}

fn is_unseen_routine(name: &str) -> bool {
    // Fortran's routines have the names of C's with a suffix.
    let mut stems = name.match_indices('_').map(|(index, _)| &name[..index]);
    let has_hook = |name| super::directives::hook(name).is_some();
    name.starts_with("acc_") && !has_hook(name) && stems.any(has_hook)
}

pub(super) fn adopt(file: &ObjectFile<'_>) {
    if file.imports(is_unseen_routine) {
        lose_track("Fortran's OpenACC routines for data");
    }
    if file.lacks_offload_tables() {
        file.static_data().for_each(gantry_watch::allow_static_data);
    }
    // gcc compiles `acc update` of a whole `declare` variable to nothing.
    let shows_copies = !file.imports(|name| name.starts_with("GOACC_"));
    for variable in file.variables() {
        if variable.is_link {
            // Only by name could a region reach it while it is not mapped.
            gantry_watch::allow_static_data(variable.range);
        } else {
            with_table(|table| table.insert(variable.range, shows_copies).structured = 1);
        }
    }
}

/// What gcc passes to a region besides its data: pointers, descriptors and first-private values.
pub(super) fn lent(items: &[Item]) -> Vec<Range<u64>> {
    let lend = |item: &Item| match item.kind() {
        kind::ATTACH | kind::FORCE_DEVICEPTR => {
            Some(item.address as u64..(item.address + size_of::<usize>()) as u64)
        }
        kind::TO_PSET | kind::FIRSTPRIVATE => Some(range_of(item)),
        _ => item.is_pointer().then(|| range_of(item)),
    };
    items.iter().filter_map(lend).collect()
}

pub(super) fn enter(items: &[Item], lifetime: Lifetime) -> Mapped {
    with_table(|table| {
        let mut starts = BTreeSet::new();
        for item in items.iter().filter(|it| !it.bytes().is_empty()) {
            let is_data = item.is_data() || item.needs_presence();
            if !is_data && item.kind() != kind::TO_PSET {
                continue;
            }
            let (range, present) = (range_of(item), table.starts_within(item));
            if is_data && present.is_empty() {
                starts.insert(range.start);
                table.insert(range, true);
            } else if item.is_copied_in() && item.is_always() {
                gantry_watch::copied(range);
            }
            starts.extend(present);
        }
        for start in &starts {
            match (table.0.get_mut(start), lifetime) {
                (Some(entry), Lifetime::Structured) => entry.structured += 1,
                (Some(entry), Lifetime::Dynamic) => entry.dynamic += 1,
                (None, _) => {}
            }
        }
        let items = items.to_vec();
        Mapped { starts, items }
    })
}

/// The end of a structured construct.
pub(super) fn leave(mapped: Mapped) {
    with_table(|table| {
        for start in &mapped.starts {
            if let Some(entry) = table.0.get_mut(start) {
                entry.structured = entry.structured.saturating_sub(1);
            }
        }
        table.copy_back_and_remove(&mapped.items, mapped.starts);
    });
}

/// `exit data`.
pub(super) fn exit(items: &[Item]) {
    with_table(|table| {
        let mut starts = BTreeSet::new();
        for item in items {
            let is_final = [kind::DELETE, kind::FORCE_FROM].contains(&item.kind());
            if !(is_final || item.is_data() || item.kind() == kind::RELEASE) {
                continue;
            }
            for start in table.starts_within(item) {
                let is_first = starts.insert(start);
                table.0.entry(start).and_modify(|entry| {
                    let released = if is_final { u64::MAX } else { is_first.into() };
                    entry.dynamic = entry.dynamic.saturating_sub(released);
                });
            }
        }
        table.copy_back_and_remove(items, starts);
    });
}

pub(super) fn update(items: &[Item]) {
    let data = items.iter().filter(|item| item.is_data());
    data.map(range_of).for_each(gantry_watch::copied);
}

impl Table {
    fn insert(&mut self, host: Range<u64>, shows_copies: bool) -> &mut Entry {
        gantry_watch::map(Section {
            host: host.clone(),
            device: host.start,
            reserved: host.clone(),
            name: None,
            shows_copies,
        });
        let entry = self.0.entry(host.start).or_default();
        entry.end = host.end;
        entry
    }

    /// Those of the entries that the item overlaps. Entries whose memory has been freed go.
    fn starts_within(&mut self, item: &Item) -> Vec<u64> {
        let range = range_of(item);
        let below = self.0.range(..range.end).rev();
        let overlapping = below.take_while(|(_, entry)| entry.end > range.start);
        let starts = overlapping.map(|(start, _)| *start);
        let (mapped, freed): (Vec<_>, Vec<_>) = starts.partition(|it| gantry_watch::is_mapped(*it));
        for start in freed {
            self.0.remove(&start);
        }
        mapped
    }

    fn is_unreferenced(&self, start: &u64) -> bool {
        (self.0.get(start)).is_some_and(|entry| entry.structured + entry.dynamic == 0)
    }

    fn copy_back_and_remove(&mut self, items: &[Item], starts: BTreeSet<u64>) {
        // One table serves all devices, so its counts may be another's.
        let is_only_device = crate::slot::host_code_targets().count() == 1;
        for item in items.iter().filter(|item| item.is_copied_out()) {
            let entries = self.starts_within(item);
            let is_kept = !entries.iter().any(|start| self.is_unreferenced(start));
            if item.is_always() || !(is_kept && is_only_device) {
                gantry_watch::copied(range_of(item));
            }
        }
        for start in starts {
            if self.is_unreferenced(&start) {
                self.0.remove(&start);
                gantry_watch::unmap(start..start + 1);
            }
        }
    }
}
