//! The GPU's address space.
//!
//! Device memory is stored apart from its address, which stays inaccessible to the host.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{RwLock, RwLockReadGuard};

use crate::POISON;
use crate::settings::{FAULT, Fault};

const DEVICE_MEMORY: u32 = 1;
const USER_MEMORY: u32 = 4;
const WRITABLE: u32 = 1 << 31;

/// As in the topology.
const DEVICE_BYTES: u64 = 1 << 30;
/// Poisoning more of each allocation would only make large ones slow.
const MAX_POISONED_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Default)]
struct Allocation {
    address: u64,
    size: u64,
    flags: u32,
    /// Where the bytes are in this process.
    storage: u64,
}

struct Tables {
    by_handle: BTreeMap<u64, Allocation>,
    /// The handles of those that the GPU may touch, by address.
    mapped: BTreeMap<u64, u64>,
    last_handle: u64,
}

static TABLES: RwLock<Tables> = RwLock::new(Tables {
    by_handle: BTreeMap::new(),
    mapped: BTreeMap::new(),
    last_handle: 0,
});

impl Allocation {
    fn is_on_device(&self) -> bool {
        self.flags & DEVICE_MEMORY != 0
    }

    fn holds(&self, address: u64, size: usize) -> bool {
        address >= self.address && (address - self.address).saturating_add(size as u64) <= self.size
    }
}

/// Returns a handle, which is also a page-aligned offset for `mmap`.
pub fn allocate(address: u64, size: u64, flags: u32, user_address: u64) -> Result<u64, c_int> {
    let mut tables = TABLES.write().unwrap();
    let storage = if flags & DEVICE_MEMORY != 0 {
        let on_device = tables.by_handle.values().filter(|each| each.is_on_device());
        let is_refused = *FAULT == Fault::Allocation(size);
        if is_refused || on_device.map(|each| each.size).sum::<u64>() + size > DEVICE_BYTES {
            return Err(libc::ENOMEM);
        }
        poisoned_pages(size)?
    } else if flags & USER_MEMORY != 0 {
        user_address
    } else {
        address
    };
    tables.last_handle += 4096;
    let handle = tables.last_handle;
    let allocation = Allocation {
        address,
        size,
        flags,
        storage,
    };
    tables.by_handle.insert(handle, allocation);
    Ok(handle)
}

fn poisoned_pages(size: u64) -> Result<u64, c_int> {
    let (access, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
    );
    // SAFETY: these are new pages, and only they are written.
    unsafe {
        let pages = libc::mmap(std::ptr::null_mut(), size as usize, access, flags, -1, 0);
        if pages == libc::MAP_FAILED {
            return Err(libc::ENOMEM);
        }
        std::slice::from_raw_parts_mut(pages.cast(), size.min(MAX_POISONED_BYTES) as usize / 4)
            .fill(POISON);
        Ok(pages as u64)
    }
}

pub fn free(handle: u64) -> Result<(), c_int> {
    let mut tables = TABLES.write().unwrap();
    let allocation = tables.by_handle.remove(&handle).ok_or(libc::EINVAL)?;
    tables.mapped.retain(|_, mapped| *mapped != handle);
    if allocation.is_on_device() {
        // SAFETY: these are its own pages, and the lock keeps every wave out.
        unsafe { libc::munmap(allocation.storage as _, allocation.size as usize) };
    }
    Ok(())
}

pub fn set_mapped(handle: u64, is_mapped: bool) -> Result<(), c_int> {
    let mut tables = TABLES.write().unwrap();
    let address = tables.by_handle.get(&handle).ok_or(libc::EINVAL)?.address;
    if is_mapped {
        tables.mapped.insert(address, handle);
    } else {
        tables.mapped.remove(&address);
    }
    Ok(())
}

pub fn is_on_device(handle: u64) -> bool {
    TABLES
        .read()
        .unwrap()
        .by_handle
        .get(&handle)
        .is_some_and(Allocation::is_on_device)
}

/// The GPU's view. Nothing is unmapped while it exists, so hold it only briefly.
pub struct View {
    tables: RwLockReadGuard<'static, Tables>,
    /// The last allocation found, and the one before: usually the data and the code.
    recent: [Cell<Allocation>; 2],
}

impl View {
    pub fn new() -> Self {
        Self {
            tables: TABLES.read().unwrap(),
            recent: Default::default(),
        }
    }

    /// Where `size` bytes are in this process, or `None` for a page fault.
    #[inline]
    pub fn translate(&self, address: u64, size: usize, is_write: bool) -> Option<*mut u8> {
        let mut allocation = self.recent[0].get();
        if !allocation.holds(address, size) {
            allocation = self.find(address, size)?;
            self.recent[1].set(self.recent[0].replace(allocation));
        }
        let is_allowed = !is_write || allocation.flags & WRITABLE != 0;
        is_allowed.then(|| (allocation.storage + (address - allocation.address)) as *mut u8)
    }

    fn find(&self, address: u64, size: usize) -> Option<Allocation> {
        if self.recent[1].get().holds(address, size) {
            return Some(self.recent[1].get());
        }
        let (_, handle) = self.tables.mapped.range(..=address).next_back()?;
        Some(self.tables.by_handle[handle]).filter(|found| found.holds(address, size))
    }

    /// Reads plain data.
    pub fn read<T: Copy>(&self, address: u64) -> Option<T> {
        let place = self.translate(address, size_of::<T>(), false)?;
        // SAFETY: the bytes are mapped for as long as this view lives.
        Some(unsafe { place.cast::<T>().read_unaligned() })
    }
}
