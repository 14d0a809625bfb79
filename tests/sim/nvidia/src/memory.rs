//! The one address space that the host and all GPUs share.
//!
//! A device address is only a reservation, which the host cannot read. The contents lie elsewhere,
//! each byte XORed with the poison, so that untouched zero pages read as poison at no cost.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};

use crate::POISON;
use crate::gpu::Gpu;
use crate::settings::SETTINGS;
use crate::status::{Result, Status};

/// An allocation of this size or more has whole large pages to itself.
const LARGE_PAGE: u64 = 2 << 20;
/// A smaller one is aligned to this and no more, since the real driver packs those together.
const SMALL_ALIGNMENT: u64 = 512;
/// Poisoning pinned memory takes real pages, so only its start is poisoned.
const POISONED_PINNED_BYTES: u64 = 1 << 20;

static ALLOCATIONS: RwLock<BTreeMap<u64, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device(&'static Gpu),
    Managed,
    Pinned,
    Registered,
}

pub struct Allocation {
    pub kind: Kind,
    pub address: u64,
    pub size: u64,
    contents: u64,
    _mappings: Vec<Mapping>,
    /// Unfinished copies, fills and stream writes that use it.
    users: AtomicUsize,
    is_retired: AtomicBool,
}

/// Where some bytes really are, and what they are XORed with there.
#[derive(Clone, Copy)]
pub struct Place {
    pub host: u64,
    pub mask: u64,
}

impl Place {
    pub fn plain(host: u64) -> Self {
        Self { host, mask: 0 }
    }

    pub fn offset(self, bytes: u64) -> Self {
        let host = self.host + bytes;
        Self { host, ..self }
    }
}

struct Mapping {
    start: u64,
    size: u64,
}

impl Mapping {
    fn new(size: u64, protection: i32) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping replaces nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), size as _, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(Status::OUT_OF_MEMORY);
        }
        let start = start as u64;
        Ok(Self { start, size })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and whoever uses it holds its allocation.
        unsafe { libc::munmap(self.start as _, self.size as _) };
    }
}

impl Allocation {
    fn new(
        kind: Kind,
        address: u64,
        size: u64,
        contents: u64,
        mappings: Vec<Mapping>,
    ) -> Arc<Self> {
        Arc::new(Self {
            kind,
            address,
            size,
            contents,
            _mappings: mappings,
            users: AtomicUsize::new(0),
            is_retired: AtomicBool::new(false),
        })
    }

    pub fn contains(&self, address: u64, size: u64) -> bool {
        let offset = address.wrapping_sub(self.address);
        offset < self.size && size <= self.size - offset
    }

    pub fn place(&self, address: u64) -> Place {
        let is_on_device = matches!(self.kind, Kind::Device(_));
        Place {
            host: self.contents + (address - self.address),
            mask: if is_on_device { POISON } else { 0 },
        }
    }

    /// Stops unless `gpu` may use this memory now.
    pub fn require_usable_by(&self, gpu: &Gpu) {
        if self.is_retired.load(Ordering::Relaxed) {
            stop!(
                "unfinished work uses {:#x}, which is being freed",
                self.address
            );
        }
        if let Kind::Device(owner) = self.kind {
            gpu.require_access_to(owner);
        }
    }

    /// Begins to free it. A kernel shows what it uses only as it runs, and is stopped then.
    pub fn retire(&self) {
        if self.users.load(Ordering::Acquire) > 0 {
            stop!(
                "unfinished work uses {:#x}, which is being freed",
                self.address
            );
        }
        if self.is_retired.swap(true, Ordering::Relaxed) {
            stop!("{:#x} is freed twice", self.address);
        }
    }

    pub fn remove(&self) {
        ALLOCATIONS.write().unwrap().remove(&self.address);
        if let Kind::Device(gpu) = self.kind {
            gpu.allocated_bytes.fetch_sub(self.size, Ordering::Relaxed);
        }
    }
}

/// An unfinished operation's claim on an allocation.
pub struct Use(Arc<Allocation>);

impl Use {
    /// Stops unless the range lies within `allocation`, and `gpu` may use that.
    pub fn new(gpu: &Gpu, allocation: Arc<Allocation>, address: u64, size: u64) -> Self {
        if !allocation.contains(address, size) {
            let (start, length) = (allocation.address, allocation.size);
            stop!(
                "{size} bytes at {address:#x} go outside the allocation of {length} at {start:#x}"
            );
        }
        allocation.require_usable_by(gpu);
        allocation.users.fetch_add(1, Ordering::Relaxed);
        Self(allocation)
    }

    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.0
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Ordering::Release);
    }
}

pub fn allocate_on(gpu: &'static Gpu, size: u64) -> Result<Arc<Allocation>> {
    let contents = Mapping::new(size, libc::PROT_READ | libc::PROT_WRITE)?;
    let (reservation, address);
    if size >= LARGE_PAGE {
        let pages = size.next_multiple_of(LARGE_PAGE);
        reservation = Mapping::new(pages + LARGE_PAGE, libc::PROT_NONE)?;
        address = reservation.start.next_multiple_of(LARGE_PAGE);
    } else {
        reservation = Mapping::new(size + 2 * SMALL_ALIGNMENT, libc::PROT_NONE)?;
        address = reservation.start + SMALL_ALIGNMENT;
    }
    let take = |used: u64| (size <= SETTINGS.memory_bytes - used).then(|| used + size);
    (gpu.allocated_bytes)
        .try_update(Ordering::Relaxed, Ordering::Relaxed, take)
        .map_err(|_| Status::OUT_OF_MEMORY)?;
    let (kind, start) = (Kind::Device(gpu), contents.start);
    let mappings = vec![contents, reservation];
    Ok(add_new(Allocation::new(
        kind, address, size, start, mappings,
    )))
}

/// For a `kind` that the host can read.
pub fn allocate_shared(kind: Kind, size: u64) -> Result<Arc<Allocation>> {
    let mapping = Mapping::new(size, libc::PROT_READ | libc::PROT_WRITE)?;
    let (start, poisoned) = (mapping.start, size.min(POISONED_PINNED_BYTES));
    // SAFETY: the range is within the new mapping.
    unsafe { (start as *mut u8).write_bytes(POISON as u8, poisoned as usize) };
    let mappings = vec![mapping];
    Ok(add_new(Allocation::new(kind, start, size, start, mappings)))
}

fn add_new(allocation: Arc<Allocation>) -> Arc<Allocation> {
    if let Err(old) = add(&allocation) {
        stop!(
            "the memory at {:#x} was unmapped while it was registered",
            old.address
        );
    }
    allocation
}

pub fn register(address: u64, size: u64) -> Result {
    let allocation = Allocation::new(Kind::Registered, address, size, address, Vec::new());
    add(&allocation).map_err(|old| match old.kind {
        Kind::Device(_) | Kind::Managed => stop!("{:#x} is device memory", old.address),
        Kind::Pinned | Kind::Registered => Status::ALREADY_REGISTERED,
    })
}

/// Fails with the allocation that is in the way.
fn add(new: &Arc<Allocation>) -> std::result::Result<(), Arc<Allocation>> {
    let mut all = ALLOCATIONS.write().unwrap();
    if let Some((_, old)) = all.range(..new.address + new.size).next_back()
        && old.address + old.size > new.address
    {
        return Err(Arc::clone(old));
    }
    all.insert(new.address, Arc::clone(new));
    Ok(())
}

/// The allocation that holds `address`.
pub fn find(address: u64) -> Option<Arc<Allocation>> {
    let all = ALLOCATIONS.read().unwrap();
    let (_, below) = all.range(..=address).next_back()?;
    below.contains(address, 1).then(|| Arc::clone(below))
}
