//! The copies that a construct has decided on. They run with the table unlocked.

use std::ops::Range;

use gantry_core::{Allocation, Result};

use super::Mappings;
use super::items::{Item, POINTER_BYTES};
use super::table::Entry;
use crate::observers::DataOperation;

enum Step {
    Copy {
        is_to_device: bool,
        host: u64,
        device: u64,
        size: u64,
    },
    SetPointer {
        device: u64,
        value: u64,
    },
}

impl Step {
    fn describe(&self, number: usize, item: &Item) -> DataOperation {
        let (is_to_device, host, device, size) = match *self {
            Self::Copy {
                is_to_device,
                host,
                device,
                size,
            } => (is_to_device, host, device, size),
            Self::SetPointer { device, .. } => (true, item.base, device, POINTER_BYTES),
        };
        let (host, device) = ((None, host), (Some(number), device));
        if is_to_device {
            DataOperation::copy(host, device, size)
        } else {
            DataOperation::copy(device, host, size)
        }
    }
}

#[derive(Default)]
pub(super) struct Transfers<'a> {
    steps: Vec<(Step, &'a Item)>,
    /// The start of the entry that the last step belongs to.
    last_entry: u64,
    /// Keeps the device's side of each step from being freed and used for other data.
    pinned: Vec<Allocation>,
}

impl<'a> Transfers<'a> {
    /// Copies the part of `item` that `entry` holds. Each side keeps its own attached pointers.
    pub(super) fn copy(&mut self, item: &'a Item, entry: &Entry, is_to_device: bool) {
        let mut start = item.begin.max(entry.host.start);
        let end = item.range().end.min(entry.host.end);
        if start >= end || entry.is_constant {
            return;
        }
        let pointers = entry
            .attached
            .range(start..end)
            .map(|(address, _)| *address);
        for gap in pointers.chain([end]) {
            if start < gap {
                self.add_copy(item, entry, is_to_device, start..gap);
            }
            start = gap + POINTER_BYTES;
        }
    }

    fn add_copy(&mut self, item: &'a Item, entry: &Entry, is_to_device: bool, host: Range<u64>) {
        let (host, device, size) = (
            host.start,
            entry.translate(host.start),
            host.end - host.start,
        );
        // A mapper lists an array element by element; neighbours become one copy. Two entries may
        // be neighbours too, but no copy may span two allocations.
        let is_same_entry = self.enter(entry);
        if let Some((
            Step::Copy {
                is_to_device: was_to_device,
                host: last_host,
                device: last_device,
                size: last_size,
            },
            _,
        )) = self.steps.last_mut()
            && is_same_entry
            && *was_to_device == is_to_device
            && (*last_host + *last_size, *last_device + *last_size) == (host, device)
        {
            *last_size += size;
            return;
        }
        let step = Step::Copy {
            is_to_device,
            host,
            device,
            size,
        };
        self.steps.push((step, item));
    }

    /// Notes that the next step is within `entry`, and returns whether the last one was too.
    fn enter(&mut self, entry: &Entry) -> bool {
        let is_same = std::mem::replace(&mut self.last_entry, entry.host.start) == entry.host.start;
        if !is_same {
            self.pinned.extend(entry.storage.clone());
        }
        is_same
    }

    /// Sets the device's copy of the item's pointer, and of the rest of a Fortran descriptor.
    pub(super) fn attach(&mut self, item: &'a Item, holder: &Entry, value: u64) {
        self.enter(holder);
        let device = holder.translate(item.base);
        self.steps.push((Step::SetPointer { device, value }, item));
        let rest = item.base + POINTER_BYTES..holder.host.end.min(item.base + item.pointer_bytes());
        if !rest.is_empty() {
            self.add_copy(item, holder, true, rest);
        }
    }

    pub(super) fn run(self, mappings: &Mappings) -> Result<()> {
        for (step, item) in self.steps {
            let operation = step.describe(mappings.number, item);
            // SAFETY: the host side is the program's own item, and the device side is pinned, or
            // belongs to an image or to the program.
            let outcome = operation.named(|| item.source_text()).observe(|| unsafe {
                match step {
                    Step::Copy {
                        is_to_device: true,
                        host,
                        device,
                        size,
                    } => mappings.functions.upload(host, device, size),
                    Step::Copy {
                        host, device, size, ..
                    } => mappings.functions.download(device, host, size),
                    Step::SetPointer { device, value } => {
                        mappings.device.write(device, &value.to_ne_bytes())
                    }
                }
            });
            outcome.map_err(|error| item.blame(error))?;
            if let Step::Copy { host, size, .. } = step {
                gantry_watch::copied(host..host + size);
            }
        }
        Ok(())
    }
}
