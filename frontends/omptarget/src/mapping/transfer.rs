//! The copies that a construct has decided on. They run with the table unlocked.

use std::ops::Range;

use gantry_core::abi::{GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST};
use gantry_core::{Device, Result};

use super::items::Item;
use super::table::Entry;

const POINTER_BYTES: u64 = 8;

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

#[derive(Default)]
pub(super) struct Transfers<'a> {
    steps: Vec<(Step, &'a Item)>,
    /// The start of the entry that the last copy belongs to.
    last_entry: u64,
}

impl<'a> Transfers<'a> {
    /// Copies the part of `item` that `entry` holds. Each side keeps its own attached pointers.
    pub(super) fn copy(&mut self, item: &'a Item, entry: &Entry, is_to_device: bool) {
        let mut start = item.begin.max(entry.host.start);
        let end = item.range().end.min(entry.host.end);
        if start >= end {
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
        let is_same_entry =
            std::mem::replace(&mut self.last_entry, entry.host.start) == entry.host.start;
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

    pub(super) fn set_pointer(&mut self, item: &'a Item, device: u64, value: u64) {
        self.steps.push((Step::SetPointer { device, value }, item));
    }

    pub(super) fn run(self, target: Device) -> Result<()> {
        for (step, item) in self.steps {
            // SAFETY: the host side is the program's own item, and the device side lies inside
            // an entry that the program keeps mapped.
            let outcome = unsafe {
                match step {
                    Step::Copy {
                        is_to_device: true,
                        host,
                        device,
                        size,
                    } => target.copy(GANTRY_COPY_TO_DEVICE, host, device, size),
                    Step::Copy {
                        host, device, size, ..
                    } => target.copy(GANTRY_COPY_TO_HOST, device, host, size),
                    Step::SetPointer { device, value } => {
                        target.write(device, &value.to_ne_bytes())
                    }
                }
            };
            outcome.map_err(|error| item.blame(error))?;
        }
        Ok(())
    }
}
