//! The GPUs' address space.
//!
//! Device memory is stored apart from its address, which stays inaccessible to the host.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{RwLock, RwLockReadGuard};

use super::queues::current_gpu;
use crate::POISON;
use crate::settings::{FAULT, Fault, HAS_FULL_PROFILE, IS_INTEGRATED};

const DEVICE_MEMORY: u32 = 1;
const USER_MEMORY: u32 = 4;
const COHERENT: u32 = 1 << 26;
const WRITABLE: u32 = 1 << 31;

/// As in the topology.
const DEVICE_BYTES: u64 = 1 << 30;
const CARVE_OUT_BYTES: u64 = 128 << 20;
/// Poisoning more of each allocation would only make large ones slow.
const MAX_POISONED_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Default)]
struct Allocation {
    address: u64,
    size: u64,
    flags: u32,
    owner: usize,
    /// A bit for each GPU that has it mapped.
    gpus: u32,
    /// Where the bytes are in this process.
    storage: u64,
}

struct Tables {
    by_handle: BTreeMap<u64, Allocation>,
    /// The handles of those that some GPU may touch, by address.
    mapped: BTreeMap<u64, u64>,
    last_handle: u64,
}

static TABLES: RwLock<Tables> = RwLock::new(Tables {
    by_handle: BTreeMap::new(),
    mapped: BTreeMap::new(),
    last_handle: 0,
});

impl Tables {
    fn free_bytes(&self, gpu: usize) -> u64 {
        let total = match *FAULT {
            Fault::FreeMemory(bytes) => bytes,
            _ if *IS_INTEGRATED => CARVE_OUT_BYTES,
            _ => DEVICE_BYTES,
        };
        let own = (self.by_handle.values()).filter(|each| each.is_on_device() && each.owner == gpu);
        total - own.map(|each| each.size).sum::<u64>()
    }
}

impl Allocation {
    /// The process's own memory, as an IOMMU shows it.
    fn of_process(address: u64, size: usize) -> Self {
        Self {
            address,
            size: size as u64,
            flags: WRITABLE,
            storage: address,
            ..Self::default()
        }
    }

    fn is_on_device(&self) -> bool {
        self.flags & DEVICE_MEMORY != 0
    }

    fn holds(&self, address: u64, size: usize) -> bool {
        address >= self.address && (address - self.address).saturating_add(size as u64) <= self.size
    }
}

/// Returns a handle, which is also a page-aligned offset for `mmap`.
pub fn allocate(
    owner: usize,
    address: u64,
    size: u64,
    flags: u32,
    user_address: u64,
) -> Result<u64, c_int> {
    let mut tables = TABLES.write().unwrap();
    let storage = if flags & DEVICE_MEMORY != 0 {
        if *FAULT == Fault::Allocation(size) || size > tables.free_bytes(owner) {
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
        owner,
        gpus: 0,
        storage,
    };
    tables.by_handle.insert(handle, allocation);
    Ok(handle)
}

pub fn free_bytes(gpu: usize) -> u64 {
    TABLES.read().unwrap().free_bytes(gpu)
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

pub fn set_mapped(gpu: usize, handle: u64, is_mapped: bool) -> Result<(), c_int> {
    let mut tables = TABLES.write().unwrap();
    let allocation = tables.by_handle.get_mut(&handle).ok_or(libc::EINVAL)?;
    allocation.gpus = allocation.gpus & !(1 << gpu) | u32::from(is_mapped) << gpu;
    let Allocation { address, gpus, .. } = *allocation;
    if gpus != 0 {
        tables.mapped.insert(address, handle);
    } else {
        tables.mapped.remove(&address);
    }
    Ok(())
}

/// For an allocation that was made without an address. Only its owner gets it.
pub fn set_mapped_at(handle: u64, address: u64, is_mapped: bool) -> Result<(), c_int> {
    let mut tables = TABLES.write().unwrap();
    let allocation = tables.by_handle.get_mut(&handle).ok_or(libc::EINVAL)?;
    allocation.address = address;
    let owner = allocation.owner;
    drop(tables);
    set_mapped(owner, handle, is_mapped)
}

pub fn is_on_device(handle: u64) -> bool {
    TABLES
        .read()
        .unwrap()
        .by_handle
        .get(&handle)
        .is_some_and(Allocation::is_on_device)
}

/// A structure that the runtime shares with one of the GPU's engines.
pub fn shared<T>(address: u64, what: &str) -> &'static T {
    let Some(place) = View::new().translate(address, size_of::<T>(), true) else {
        stop!("{what} at {address:#x} is not mapped for the GPU");
    };
    // SAFETY: it is mapped, and the runtime keeps it while a queue or a packet refers to it.
    unsafe { &*place.cast() }
}

/// The view of this thread's GPU. Nothing is unmapped while it exists, so hold it only briefly.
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
        let nearest = self.tables.mapped.range(..=address).next_back();
        (nearest.map(|(_, handle)| self.tables.by_handle[handle]))
            .filter(|found| found.holds(address, size) && found.gpus >> current_gpu() & 1 != 0)
            .or_else(|| HAS_FULL_PROFILE.then(|| Allocation::of_process(address, size)))
    }

    /// Whether it is fine-grained memory on the far side of the PCIe bus.
    pub fn is_across_bus(&self, address: u64) -> bool {
        let is_fine_grained =
            |found: Allocation| !found.is_on_device() && found.flags & COHERENT != 0;
        self.find(address, 1).is_some_and(is_fine_grained)
    }

    /// Whether it is the application's memory, which the GPU sees at another address.
    pub fn is_locked(&self, address: u64) -> bool {
        (self.find(address, 1))
            .is_some_and(|found| !found.is_on_device() && found.storage != found.address)
    }

    /// Reads plain data.
    pub fn read<T: Copy>(&self, address: u64) -> Option<T> {
        let place = self.translate(address, size_of::<T>(), false)?;
        // SAFETY: the bytes are mapped for as long as this view lives.
        Some(unsafe { place.cast::<T>().read_unaligned() })
    }
}
