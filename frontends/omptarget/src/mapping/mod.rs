//! A device's data environment.
//!
//! A construct decides what to do with the table locked, and does it with the table unlocked. In
//! between, the entries that it creates or removes are marked busy, so only constructs that name
//! the same data wait for it.

mod enter;
mod exit;
mod items;
mod notation;
mod strided;
mod table;
mod transfer;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use gantry_core::{Device, Error, Result};

use crate::failure::refusal;
use crate::function_pointers::FunctionPointers;
use crate::lock;
use crate::observers::DataOperation;
use crate::registry::{self, REQUIRES_SHARED_MEMORY};
use crate::sanitizer;
use crate::target::RECHECK;
pub(crate) use items::{Item, Items, POINTER_BYTES, flag};
use table::{Entry, Table};
use transfer::Transfers;

pub(crate) struct Mappings {
    device: Device,
    /// The device's number in OpenMP.
    number: usize,
    pub(crate) functions: FunctionPointers,
    table: Mutex<Table>,
    /// Changed only with the table locked.
    waiters: AtomicUsize,
    settled: Condvar,
}

/// The host range of the pointer that an item is reached through.
fn pointer_range(item: &Item) -> Range<u64> {
    item.base..item.base + POINTER_BYTES
}

fn not_present(item: &Item, device: Device) -> Error {
    item.blame(refusal(format_args!(
        "it must be present, and is not mapped on {device}"
    )))
}

/// Whether the device uses the host's memory for whatever is not mapped.
fn shares_memory() -> bool {
    registry::requires(REQUIRES_SHARED_MEMORY)
}

impl Mappings {
    pub(crate) fn new(device: Device, number: usize) -> Self {
        Self {
            device,
            number,
            functions: FunctionPointers::new(device),
            table: Mutex::default(),
            waiters: AtomicUsize::new(0),
            settled: Condvar::new(),
        }
    }

    /// Locks the table once no other construct is busy with anything that `items` name.
    fn lock_for(&self, items: &[Item]) -> Result<MutexGuard<'_, Table>> {
        let mut table = lock(&self.table);
        loop {
            let is_busy = |range: Range<u64>| {
                let end = range.end.max(range.start.saturating_add(1));
                (table.overlapping(range.start..end)).any(|it| it.busy_with.is_some())
            };
            let is_held_up = items
                .iter()
                .filter(|it| !it.has(flag::LITERAL))
                .any(|item| {
                    let has_pointer = item.has(flag::POINTER_AND_OBJECT | flag::ATTACH);
                    is_busy(item.range()) || (has_pointer && is_busy(pointer_range(item)))
                });
            if !is_held_up {
                return Ok(table);
            }
            self.waiters.fetch_add(1, Ordering::Relaxed);
            let woken = self.settled.wait_timeout(table, RECHECK);
            self.waiters.fetch_sub(1, Ordering::Relaxed);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
            self.device.start()?;
            table = lock(&self.table);
        }
    }

    /// Ends the work on these busy entries, and removes them unless they are to be kept.
    fn settle(&self, starts: &[u64], keep: bool) {
        if starts.is_empty() {
            return;
        }
        let mut table = lock(&self.table);
        let mut removed = Vec::new();
        for start in starts {
            match table.get(*start) {
                Some(entry) if keep => entry.busy_with = None,
                _ => removed.extend(table.remove(*start)),
            }
        }
        if self.waiters.load(Ordering::Relaxed) > 0 {
            self.settled.notify_all();
        }
        // Freeing calls the plugin.
        drop(table);
        for mut entry in removed.into_iter().filter(|it| it.storage.is_some()) {
            let (storage, host) = (entry.storage.take(), &entry.host);
            let (host, bytes) = (host.start, host.end - host.start);
            let deletion = DataOperation::deletion(self.number, host, entry.device_begin, bytes);
            deletion.named(|| entry.name).observe(|| drop(storage));
        }
    }

    /// The device address for `begin`, if any of the `size` bytes from there are mapped. With no
    /// bytes, `begin` is a pointer, and may lie between a mapped section and its base.
    pub(crate) fn translate(&self, begin: u64, size: u64) -> Option<u64> {
        let mut table = lock(&self.table);
        let entry = table.find_object(&(begin..begin.saturating_add(size)));
        let mapped = entry.map(|entry| entry.translate(begin));
        mapped.or_else(|| shares_memory().then_some(begin))
    }

    /// What the item's array, struct or pointer stands for on the device, if the item is mapped.
    pub(crate) fn translate_base(&self, item: &Item) -> Option<u64> {
        let begin = self.translate(item.begin, item.size)?;
        Some(item.base_for(begin))
    }

    /// Whether the byte at `address` has a copy of its own on the device.
    pub(crate) fn is_mapped(&self, address: u64) -> bool {
        lock(&self.table).find(&(address..address)).is_some()
    }

    /// `target update`.
    pub(crate) fn update(&self, items: &Items) -> Result<()> {
        for item in items.written() {
            strided::check_description(item).map_err(|error| item.blame(error))?;
        }
        let mut transfers = Transfers::default();
        let mut table = self.lock_for(items.expanded())?;
        for item in items.expanded().iter().filter(|item| item.is_storage()) {
            self.check_presence(&mut table, item)?;
            if item.has(flag::TO | flag::FROM) {
                for entry in table.overlapping(item.range()) {
                    transfers.copy(item, entry, item.has(flag::TO));
                }
            }
        }
        drop(table);
        transfers.run(self)
    }

    /// With the `present` modifier, all of an item must be mapped.
    fn check_presence(&self, table: &mut Table, item: &Item) -> Result<()> {
        if !item.has(flag::PRESENT) || shares_memory() {
            return Ok(());
        }
        match table.find(&item.range()) {
            Some(entry) if entry.contains(&item.range()) || item.has(flag::IMPLICIT) => Ok(()),
            Some(_) => Err(item.blame(refusal(format_args!(
                "it must be present, and only part of it is mapped on {}",
                self.device
            )))),
            None => Err(not_present(item, self.device)),
        }
    }

    /// Makes device memory that someone else owns the lasting copy of a host range.
    pub(crate) fn associate(&self, begin: u64, size: u64, device_begin: u64) -> Result<()> {
        let (mut table, host) = (lock(&self.table), begin..begin.saturating_add(size.max(1)));
        match table.find(&host) {
            // Several libraries may define one variable.
            Some(entry) if entry.is_permanent && entry.host == host => {}
            Some(_) => return Err(refusal(format_args!("{begin:#x} is already mapped"))),
            None => table.insert(Entry {
                host,
                device_begin,
                is_permanent: true,
                ..Entry::default()
            }),
        }
        Ok(())
    }

    /// As [`Self::associate`], for a `declare target` variable and its copy in an image.
    pub(crate) fn declare(&self, variable: &registry::Entry, device_begin: u64) -> Result<()> {
        let (begin, size) = (variable.address, variable.size);
        let is_constant = gantry_os::is_constant_data(begin as usize);
        self.associate(begin, size, device_begin)?;
        if let Some(entry) = lock(&self.table).get(begin) {
            entry.is_constant = is_constant;
            self.show_sanitizer(entry, 0, || Some(variable.name.clone()));
        }
        Ok(())
    }

    /// Undoes [`Self::associate`], and returns whether there was such a range.
    pub(crate) fn disassociate(&self, begin: u64) -> bool {
        let mut table = lock(&self.table);
        let is_removable = |entry: &mut Entry| entry.is_permanent && entry.holds == 0;
        table.get(begin).is_some_and(is_removable) && table.remove(begin).is_some()
    }

    fn show_sanitizer(&self, entry: &Entry, margin: u64, name: impl FnOnce() -> Option<String>) {
        if sanitizer::watches(self.device) {
            sanitizer::map(entry.host.clone(), entry.device_begin, margin, name());
        }
    }

    /// One line for each entry.
    pub(crate) fn describe(&self) -> Vec<String> {
        let line = |entry: &Entry| {
            let (host, device) = (&entry.host, entry.device_begin);
            let count = if entry.is_permanent {
                "for ever".to_owned()
            } else {
                format!("{} times", entry.references + entry.holds)
            };
            format!(
                "{:#x}..{:#x} is mapped to {device:#x} {count}",
                host.start, host.end
            )
        };
        lock(&self.table).iter().map(line).collect()
    }
}
