//! Device memory that knows who uses it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use gantry_sdk::{Error, Result, lock, os};

use crate::faults::violation;

/// What new memory holds, so that a missed copy gives a wrong result.
const POISON: u8 = 0xa5;

/// Held by each unfinished operation that uses an allocation or a module.
pub(crate) type Lease = Arc<()>;

#[derive(Default)]
pub(crate) struct Memory {
    /// The size and lease of each allocation, by address.
    allocations: Mutex<BTreeMap<u64, (u64, Lease)>>,
}

impl Memory {
    pub(crate) fn allocate(&self, size: u64) -> Result<u64> {
        let memory =
            os::allocate(size as usize).ok_or_else(|| Error::out_of_memory("no memory"))?;
        // SAFETY: the memory is new, and this large.
        unsafe { memory.write_bytes(POISON, size as usize) };
        let address = memory.as_ptr() as u64;
        lock(&self.allocations).insert(address, (size, Lease::default()));
        Ok(address)
    }

    pub(crate) fn free(&self, address: u64, size: u64) {
        match lock(&self.allocations).remove(&address) {
            Some((_, lease)) if Arc::strong_count(&lease) > 1 => violation("freed while in use"),
            // SAFETY: it came from `allocate`, and nothing uses it.
            Some((known, _)) if known == size => unsafe { os::free(address as *mut u8) },
            _ => violation("freed what was not allocated"),
        }
    }

    /// The lease of the allocation that holds `address`, if any does.
    pub(crate) fn lease(&self, address: u64) -> Option<Lease> {
        let allocations = lock(&self.allocations);
        let (start, (size, lease)) = allocations.range(..=address).next_back()?;
        (address <= start + size).then(|| Arc::clone(lease))
    }
}
