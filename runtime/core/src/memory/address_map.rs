//! The one map from addresses to the memory that they lie in, for all front ends.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use gantry_os::fork::{self, HoldOff};

use super::buffer::WeakBuffer;
use super::covers;
use crate::sync::{Mutex, MutexGuard};
use crate::{Allocation, Buffer, Device, MemoryKind};

/// The device on which an address has a meaning of its own, or `None` if it has one in the process.
type Space = Option<Device>;

enum Entry {
    /// The application has it by its address, and frees it through this heap.
    Allocation { heap: u64, allocation: Allocation },
    /// The host's copy of a buffer, which the application has mapped.
    HostCopy(WeakBuffer),
}

/// What an address lies in.
#[derive(Clone)]
pub(crate) enum Owner {
    Allocation(Allocation),
    Buffer(Buffer),
}

/// Each range's end and entry, by its start.
type Map = BTreeMap<(Space, u64), (u64, Entry)>;

/// No memory is freed under this lock.
static MAP: Mutex<Map> = Mutex::new(BTreeMap::new());
/// Lets most programs' copies do without the lock.
static IS_USED: AtomicBool = AtomicBool::new(false);

/// A forked child keeps the map.
fn lock() -> (MutexGuard<'static, Map>, HoldOff) {
    let no_fork = HoldOff::begin();
    (MAP.lock(), no_fork)
}

fn insert(space: Space, range: Range<u64>, entry: Entry) {
    IS_USED.store(true, Ordering::Relaxed);
    let replaced = lock().0.insert((space, range.start), (range.end, entry));
    drop(replaced);
}

/// Shows `look` the entry that `address` lies in: in the memory of `device`, or else in the host's.
fn find<T>(
    device: Option<Device>,
    address: u64,
    look: impl FnOnce(&Entry) -> Option<T>,
) -> Option<T> {
    if !IS_USED.load(Ordering::Relaxed) {
        return None;
    }
    let (map, _no_fork) = &lock();
    let entry_in = |space: Space| {
        let (_, (end, entry)) = map.range((space, 0)..=(space, address)).next_back()?;
        (address < *end).then_some(entry)
    };
    look(
        device
            .and_then(|_| entry_in(device))
            .or_else(|| entry_in(None))?,
    )
}

/// The owner of an address on `device`, or of one on the host if that is `None`.
pub(crate) fn owner_of(device: Option<Device>, address: u64) -> Option<Owner> {
    find(device, address, |entry| match entry {
        Entry::Allocation { allocation, .. } => Some(Owner::Allocation(allocation.clone())),
        Entry::HostCopy(buffer) => buffer.upgrade().map(Owner::Buffer),
    })
}

pub(super) fn add_host_copy(range: Range<u64>, buffer: WeakBuffer) {
    insert(None, range, Entry::HostCopy(buffer));
}

pub(super) fn remove_host_copy(address: u64) {
    if !fork::is_torn() {
        lock().0.remove(&(None, address));
    }
}

impl Owner {
    /// Counts a copy between `device` and a range of the host's, and returns whether that is pinned.
    pub(crate) fn note_copy(&self, device: Device, range: &Range<u64>, bytes: u64) -> bool {
        match self {
            Self::Allocation(memory) => {
                covers(&memory.range(), range) && memory.is_pinned_for(device)
            }
            Self::Buffer(buffer) => {
                covers(&buffer.host_range(), range) && buffer.note_copy(device, bytes)
            }
        }
    }
}

/// Allocations that the application knows by address alone. Dropping the heap frees those that are
/// left. An operation that names an address in one keeps it, even if the application frees it early.
pub struct Heap {
    id: u64,
    device: Option<Device>,
}

impl Heap {
    /// An empty heap. It can hold the memory of `device`, and any whose address is unique.
    pub fn new(device: Option<Device>) -> Self {
        static HEAPS: AtomicU64 = AtomicU64::new(0);
        let id = HEAPS.fetch_add(1, Ordering::Relaxed);
        Self { id, device }
    }

    /// Keeps an allocation until it is removed, and returns its address.
    pub fn insert(&self, allocation: Allocation) -> u64 {
        let (heap, address) = (self.id, allocation.address());
        let (space, end) = (space_of(&allocation), address + allocation.size());
        insert(space, address..end, Entry::Allocation { heap, allocation });
        address
    }

    /// The allocation of this heap that `address` lies in.
    pub fn find(&self, address: u64) -> Option<Allocation> {
        find(self.device, address, |entry| match entry {
            Entry::Allocation { heap, allocation } if *heap == self.id => Some(allocation.clone()),
            _ => None,
        })
    }

    /// Whether it holds no allocation.
    pub fn is_empty(&self) -> bool {
        let is_ours =
            |entry: &Entry| matches!(entry, Entry::Allocation { heap, .. } if *heap == self.id);
        !lock().0.values().any(|(_, entry)| is_ours(entry))
    }

    /// Takes out the allocation of this heap that starts at `address`.
    pub fn remove(&self, address: u64) -> Option<Allocation> {
        let allocation = self.find(address)?;
        let removed = lock().0.remove(&(space_of(&allocation), address));
        removed.and(Some(allocation))
    }
}

fn space_of(allocation: &Allocation) -> Space {
    let device = allocation.device();
    (allocation.kind() == MemoryKind::Device && !device.has_unique_addresses()).then_some(device)
}

impl Drop for Heap {
    fn drop(&mut self) {
        if IS_USED.load(Ordering::Relaxed) && !fork::is_torn() {
            let is_ours = |_: &_, (_, entry): &mut (u64, Entry)| matches!(entry, Entry::Allocation { heap, .. } if *heap == self.id);
            let left: Vec<_> = lock().0.extract_if(.., is_ours).collect();
            drop(left);
        }
    }
}
