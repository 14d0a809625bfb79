//! The start of a construct: count, allocate, copy in, attach.

use std::collections::BTreeSet;
use std::ops::Range;

use gantry_core::{Allocation, MemoryKind, Result};

use super::items::POINTER_BYTES;
use super::table::{Entry, Table};
use super::transfer::Transfers;
use super::{Item, Items, Mappings, flag, not_present, pointer_range, shares_memory};
use crate::failure::refusal;
use crate::lock;
use crate::observers::{self, DataOperation};
use crate::sanitizer;

/// Part of a struct keeps its position within this many bytes, so its members stay aligned.
const STRUCT_ALIGNMENT: u64 = 64;

/// An entry that this construct has created.
struct Fresh<'a> {
    host: Range<u64>,
    padding: u64,
    /// Unused on either side, under `gantry sanitize`.
    margin: u64,
    item: &'a Item,
}

struct Entering<'a> {
    mappings: &'a Mappings,
    construct: u64,
    fresh: Vec<Fresh<'a>>,
    /// The starts of older entries in which it attaches a pointer. They are busy until it has.
    attaching: BTreeSet<u64>,
}

impl Mappings {
    pub(crate) fn enter(&self, items: &Items) -> Result<()> {
        let items = items.expanded();
        if items.iter().all(|item| item.has(flag::LITERAL)) {
            return Ok(());
        }
        let mut table = self.lock_for(items)?;
        let mut entering = Entering {
            mappings: self,
            construct: table.begin_construct(),
            fresh: Vec::new(),
            attaching: BTreeSet::new(),
        };
        let counted = entering.count_all(&mut table, items);
        drop(table);
        let outcome = counted.and_then(|()| entering.fill(items));
        let starts: Vec<u64> = entering.fresh.iter().map(|it| it.host.start).collect();
        self.settle(&starts, outcome.is_ok());
        self.settle(&Vec::from_iter(entering.attaching), true);
        outcome
    }
}

impl<'a> Entering<'a> {
    fn count_all(&mut self, table: &mut Table, items: &'a [Item]) -> Result<()> {
        // Empty items go last: they refer to whatever holds their address once the rest is mapped.
        for is_empty in [false, true] {
            for (index, item) in items.iter().enumerate() {
                if !item.is_storage() || (item.size == 0) != is_empty {
                    continue;
                }
                if item.has(flag::POINTER_AND_OBJECT) {
                    self.count(table, item, pointer_range(item), None, 0)?;
                }
                let is_struct =
                    !item.is_member() && items.get(index + 1).is_some_and(Item::is_member);
                let padding = if is_struct {
                    item.begin % STRUCT_ALIGNMENT
                } else {
                    0
                };
                self.count(
                    table,
                    item,
                    item.range(),
                    Some(item.base_address()),
                    padding,
                )?;
            }
        }
        Ok(())
    }

    fn count(
        &mut self,
        table: &mut Table,
        item: &'a Item,
        host: Range<u64>,
        base: Option<u64>,
        padding: u64,
    ) -> Result<()> {
        let construct = self.construct;
        let count = |entry: &mut Entry| {
            if std::mem::replace(&mut entry.counted_by, construct) != construct {
                if item.has(flag::HOLD) {
                    entry.holds += 1;
                } else {
                    entry.references += 1;
                }
            }
        };
        match table.find(&host) {
            Some(entry) if entry.contains(&host) || item.has(flag::IMPLICIT) => count(entry),
            Some(entry) => {
                let (device, mapped) = (self.mappings.device, &entry.host);
                return Err(item.blame(refusal(format_args!(
                    "it extends {} bytes at {:#x} that are already mapped on {device}",
                    mapped.end - mapped.start,
                    mapped.start
                ))));
            }
            None if shares_memory() && !item.has(flag::CLOSE) => {}
            None if item.has(flag::PRESENT) => return Err(not_present(item, self.mappings.device)),
            None if host.is_empty() => {}
            None => {
                let mut entry = Entry {
                    host: host.clone(),
                    base,
                    name: observers::is_logging()
                        .then(|| item.source_text())
                        .flatten(),
                    busy_with: Some(construct),
                    ..Entry::default()
                };
                count(&mut entry);
                table.insert(entry);
                let size = host.end - host.start;
                self.fresh.push(Fresh {
                    margin: sanitizer::margin(self.mappings.device, size, table.len()),
                    host,
                    padding,
                    item,
                });
            }
        }
        Ok(())
    }

    fn fill(&mut self, items: &'a [Item]) -> Result<()> {
        let device = self.mappings.device;
        let allocate = |fresh: &Fresh<'_>| {
            let size = (fresh.host.end - fresh.host.start).saturating_add(fresh.padding);
            DataOperation::allocation(self.mappings.number, fresh.host.start, size)
                .named(|| fresh.item.source_text())
                .observe_allocation(|| {
                    let with_margins = size.saturating_add(2 * fresh.margin);
                    Allocation::new(device, MemoryKind::Device, with_margins)
                })
                .map_err(|error| fresh.item.blame(error))
        };
        let storage = self
            .fresh
            .iter()
            .map(allocate)
            .collect::<Result<Vec<_>>>()?;

        let mut table = lock(&self.mappings.table);
        for (fresh, storage) in self.fresh.iter().zip(storage) {
            if let Some(entry) = table.get(fresh.host.start) {
                entry.device_begin = storage.address() + fresh.margin + fresh.padding;
                entry.storage = Some(storage);
                (self.mappings).show_sanitizer(entry, fresh.margin, || fresh.item.source_text());
            }
        }
        let mut transfers = Transfers::default();
        for item in items
            .iter()
            .filter(|item| item.is_storage() && item.has(flag::TO))
        {
            if let Some(entry) = table.find(&item.range())
                && (self.is_fresh(entry) || item.has(flag::ALWAYS))
            {
                transfers.copy(item, entry, true);
            }
        }
        for item in items
            .iter()
            .filter(|item| !item.has(flag::LITERAL | flag::PRIVATE))
        {
            if item.has(flag::POINTER_AND_OBJECT | flag::ATTACH) {
                self.attach(&mut table, item, &mut transfers);
            }
        }
        drop(table);
        transfers.run(self.mappings)
    }

    fn is_fresh(&self, entry: &Entry) -> bool {
        entry.busy_with == Some(self.construct) && !self.attaching.contains(&entry.host.start)
    }

    /// Makes the device's copy of the pointer at `item.base` point at the device's copy of the item.
    fn attach(&mut self, table: &mut Table, item: &'a Item, transfers: &mut Transfers<'a>) {
        let object = table.find_object(&(item.begin..item.begin));
        let is_object_fresh = object.as_ref().is_some_and(|entry| self.is_fresh(entry));
        let begin = object.map(|entry| entry.translate(item.begin));
        let Some(begin) = begin.or_else(|| shares_memory().then_some(item.begin)) else {
            return;
        };
        let Some(holder) = table.find_object(&pointer_range(item)) else {
            return;
        };
        let is_new = is_object_fresh || self.is_fresh(holder);
        if item.has(flag::ATTACH) && !is_new && !item.has(flag::ALWAYS) {
            return;
        }
        let value = item.base_for(begin);
        let is_changed = holder.attached.insert(item.base, value) != Some(value);
        // Another construct may be about to write the same value, and a descriptor's bounds may
        // have changed where its pointer has not.
        let is_current = holder.busy_with.is_none() && item.pointer_bytes() == POINTER_BYTES;
        if !is_changed && !is_new && is_current {
            return;
        }
        transfers.attach(item, holder, value);
        // Another construct would find the pointer attached, and launch before it is written.
        if holder.busy_with.is_none() {
            holder.busy_with = Some(self.construct);
            self.attaching.insert(holder.host.start);
        }
    }
}
