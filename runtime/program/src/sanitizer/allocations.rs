//! The allocations that the application knows by address, and those that it has freed lately.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use gantry_core::{Allocation, WeakAllocation};
use gantry_findings::{Caller, Finding, Kind};
use gantry_os::fork::PerProcess;
use gantry_os::sync::{Mutex, MutexGuard};

/// Freed memory is held back up to this amount, so that its addresses are not used again.
const QUARANTINE_BYTES: u64 = 256 << 20;
const QUARANTINE_COUNT: usize = 1024;

/// An allocation as it was at some moment.
#[derive(Clone)]
pub(super) struct Known {
    pub address: u64,
    pub size: u64,
    pub freed_by: Option<Arc<Caller>>,
    allocation: WeakAllocation,
}

#[derive(Default)]
struct Registry {
    by_address: BTreeMap<u64, Known>,
    /// Oldest first.
    quarantine: VecDeque<Allocation>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: PerProcess<Mutex<Registry>> = PerProcess::new();
    REGISTRY.get_or_init(Mutex::default).lock()
}

impl Known {
    fn holds_or_guards(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size + Allocation::GUARD_BYTES
    }
}

/// Notes a new allocation of an exact size.
pub fn add(allocation: &Allocation) {
    if gantry_findings::is_on() {
        let (address, size) = (allocation.address(), allocation.size());
        let known = Known {
            address,
            size,
            freed_by: None,
            allocation: allocation.downgrade(),
        };
        let by_address = &mut registry().by_address;
        by_address
            .extract_if(address..address + size, |_, _| true)
            .for_each(drop);
        by_address.insert(address, known);
    }
}

/// Takes an allocation that the application has freed.
pub fn free(allocation: Allocation) {
    if !gantry_findings::is_on() {
        return;
    }
    // Declared before the lock is taken, so that no memory is freed under it.
    let mut evicted = Vec::new();
    let Registry {
        by_address,
        quarantine,
    } = &mut *registry();
    if let Some(known) = by_address.get_mut(&allocation.address()) {
        known.freed_by = Some(Arc::new(Caller::current()));
    }
    quarantine.push_back(allocation);
    let mut bytes: u64 = quarantine.iter().map(Allocation::size).sum();
    while quarantine.len() > 1 && (bytes > QUARANTINE_BYTES || quarantine.len() > QUARANTINE_COUNT)
    {
        let oldest = quarantine.pop_front().expect("there are several");
        bytes -= oldest.size();
        by_address.remove(&oldest.address());
        evicted.push(oldest);
    }
}

/// Whether `address` lies in freed memory that is being held back.
pub fn is_freed(address: u64) -> bool {
    gantry_findings::is_on() && find(address).is_some_and(|known| known.freed_by.is_some())
}

/// Reports a call's use of `pointer`, if that lies in freed memory.
pub fn check_use(pointer: u64, name: &str) {
    let found = gantry_findings::is_on().then(|| find(pointer)).flatten();
    if let Some(Known {
        address,
        size,
        freed_by: Some(freer),
        ..
    }) = found
    {
        let message =
            format!("{name} points into an allocation of {size} bytes that has been freed");
        gantry_findings::report(Finding {
            object: Some(name.to_owned()),
            object_size: Some(size),
            offset: Some((pointer - address) as i64),
            sides: vec![Caller::current().side("used"), freer.side("freed")],
            ..Finding::new(Kind::UseAfterRelease, message)
        });
    }
}

/// The one that holds `address`, or has it in its guard zone.
pub(super) fn find(address: u64) -> Option<Known> {
    let registry = registry();
    let (_, known) = registry.by_address.range(..=address).next_back()?;
    (known.holds_or_guards(address) && known.allocation.is_alive()).then(|| known.clone())
}

pub(super) fn all() -> Vec<Known> {
    let by_address = &mut registry().by_address;
    by_address.retain(|_, known| known.allocation.is_alive());
    by_address.values().cloned().collect()
}
