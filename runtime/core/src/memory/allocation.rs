//! Memory at a fixed address.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use gantry_abi::*;

use super::host::HostMemory;
use super::pool::Block;
use super::{blocks, pinning};
use crate::sync::Mutex;
use crate::{Device, Error, ErrorKind, Result, check_usable};

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device alone.
    Device,
    /// In pinned host memory, which kernels reach at the same address; needs `GANTRY_CAN_SHARE_MEMORY`.
    Shared,
    /// On the device, with separate host memory at the same address. Bytes move between the two when
    /// they are [mapped](Allocation::map) and unmapped.
    Mirrored,
    /// At one address on the host and the device. The driver moves each page to the side that uses it.
    Managed,
}

/// What the host does with a range that it maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostAccess {
    /// It only reads.
    Read,
    /// It may read and write.
    Write,
    /// It writes every byte before it reads that.
    Overwrite,
}

/// Uninitialised memory. Clones refer to the same bytes, which are freed with the last.
#[derive(Clone)]
pub struct Allocation(Arc<Shared>);

/// Refers to an allocation without keeping it.
#[derive(Clone)]
pub struct WeakAllocation(Weak<Shared>);

struct Shared {
    device: Device,
    kind: MemoryKind,
    /// Inside the backing, which may be larger for the sake of alignment.
    range: Range<u64>,
    backing: Backing,
    /// Other devices that have pinned the backing for their kernels.
    guests: Vec<Device>,
    /// The ranges of a mirrored allocation that the host has mapped, oldest first.
    mappings: Mutex<Vec<(Range<u64>, HostAccess)>>,
    attachment: OnceLock<Box<dyn Any + Send + Sync>>,
}

enum Backing {
    Plugin(Block),
    /// Plain host memory serves when every device can use that.
    Host {
        _memory: HostMemory,
    },
}

impl Allocation {
    /// Under `gantry sanitize`, this much after an allocation of an exact size belongs to nothing else.
    pub const GUARD_BYTES: u64 = 1024;

    /// Allocates at least `size` bytes, starting the device if need be.
    pub fn new(device: Device, kind: MemoryKind, size: u64) -> Result<Self> {
        Shared::new(device, kind, size).map(|shared| Self(Arc::new(shared)))
    }

    /// Allocates `size` bytes that have one address on the host and on all of `devices`.
    ///
    /// If `is_mapped_for_access`, the host touches only ranges that it has [mapped](Self::map). The
    /// memory of a single device is then [`MemoryKind::Mirrored`], where the device offers that.
    pub fn for_devices(
        devices: &[Device],
        size: u64,
        alignment: u64,
        is_mapped_for_access: bool,
    ) -> Result<Self> {
        match devices {
            [device] if is_mapped_for_access && device.can_mirror() => {
                Self::aligned(*device, MemoryKind::Mirrored, size, alignment)
            }
            _ => Self::carve(size, alignment, |padded| {
                Shared::reached_by(devices, padded)
            }),
        }
    }

    /// Allocates exactly `size` bytes at a multiple of `alignment`.
    pub fn aligned(device: Device, kind: MemoryKind, size: u64, alignment: u64) -> Result<Self> {
        Self::carve(size, alignment, |padded| Shared::new(device, kind, padded))
    }

    fn carve(
        size: u64,
        alignment: u64,
        allocate: impl FnOnce(u64) -> Result<Shared>,
    ) -> Result<Self> {
        let guard = if gantry_findings::is_on() {
            Self::GUARD_BYTES
        } else {
            0
        };
        let padding = alignment.saturating_sub(GANTRY_MEMORY_ALIGNMENT) + guard;
        let mut shared = allocate(size.saturating_add(padding))?;
        let start = shared.range.start.next_multiple_of(alignment);
        shared.range = start..start + size;
        Ok(Self(Arc::new(shared)))
    }

    /// Stores a front end's own facts about it, for as long as it lives. Only the first call counts.
    pub fn attach(&self, facts: impl Any + Send + Sync) {
        self.0.attachment.get_or_init(|| Box::new(facts));
    }

    /// What has been [attached](Self::attach), if it has this type.
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachment.get()?.downcast_ref()
    }

    /// The address of the first byte.
    pub fn address(&self) -> u64 {
        self.0.range.start
    }

    /// Its size in bytes, which may be more than [`Self::new`] was asked for.
    pub fn size(&self) -> u64 {
        self.0.range.end - self.0.range.start
    }

    /// The device that holds it.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Where it lives.
    pub fn kind(&self) -> MemoryKind {
        self.0.kind
    }

    /// A reference that does not keep it.
    pub fn downgrade(&self) -> WeakAllocation {
        WeakAllocation(Arc::downgrade(&self.0))
    }

    pub(crate) fn range(&self) -> Range<u64> {
        self.0.range.clone()
    }

    /// Whether the kernels of `device` can use its address.
    pub(crate) fn is_reached_by(&self, device: Device) -> bool {
        let is_on_host = matches!(self.0.kind, MemoryKind::Shared | MemoryKind::Managed);
        self.0.device == device
            || self.0.guests.contains(&device)
            || (is_on_host && device.info().uses_host_memory())
    }

    pub(crate) fn is_pinned_for(&self, device: Device) -> bool {
        self.0.kind == MemoryKind::Shared
            && !device.info().uses_host_memory()
            && self.is_reached_by(device)
    }

    pub(crate) fn mappings(&self) -> &Mutex<Vec<(Range<u64>, HostAccess)>> {
        &self.0.mappings
    }
}

impl WeakAllocation {
    /// Whether it has not been freed yet.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// The allocation, unless it has been freed.
    pub fn upgrade(&self) -> Option<Allocation> {
        self.0.upgrade().map(Allocation)
    }
}

impl Shared {
    fn over(device: Device, kind: MemoryKind, range: Range<u64>, backing: Backing) -> Self {
        Self {
            device,
            kind,
            range,
            backing,
            guests: Vec::new(),
            mappings: Mutex::default(),
            attachment: OnceLock::new(),
        }
    }

    fn new(device: Device, kind: MemoryKind, size: u64) -> Result<Self> {
        device.start()?;
        let limit = device.info().max_allocation_bytes;
        if size > limit {
            let message = format!("{device} allocates at most {limit} bytes at once, not {size}");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        let lacks = match kind {
            MemoryKind::Shared if !device.info().can(GANTRY_CAN_SHARE_MEMORY) => Some("share"),
            MemoryKind::Mirrored if !device.can_mirror() => Some("mirror"),
            MemoryKind::Managed if !device.can_manage() => Some("exchange"),
            _ => None,
        };
        if let Some(verb) = lacks {
            let message = format!("{device} cannot {verb} memory with the host");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let block = blocks::take(device, kind, size.max(1))?;
        let range = block.address..block.address + block.size;
        Ok(Self::over(device, kind, range, Backing::Plugin(block)))
    }

    /// Shared memory that one device allocates, and that the others pin.
    fn reached_by(devices: &[Device], size: u64) -> Result<Self> {
        let discrete = || {
            devices
                .iter()
                .copied()
                .filter(|it| !it.info().uses_host_memory())
        };
        let mut outcome = Err(Error::new(
            ErrorKind::InvalidArgument,
            "no device was named",
        ));
        if let (None, Some(&device)) = (discrete().next(), devices.first()) {
            check_usable()?;
            let memory = HostMemory::allocate(size)?;
            let (range, backing) = (memory.range(), Backing::Host { _memory: memory });
            return Ok(Self::over(device, MemoryKind::Shared, range, backing));
        }
        // A plugin may be able to pin only what it has allocated itself, so each gets its turn.
        for owner in discrete() {
            outcome = Self::new(owner, MemoryKind::Shared, size).and_then(|mut shared| {
                for guest in discrete().filter(|guest| *guest != owner) {
                    pinning::pin(guest, shared.range.clone(), GANTRY_PIN_FOR_KERNELS)?;
                    shared.guests.push(guest);
                }
                Ok(shared)
            });
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Backing::Plugin(block) = self.backing else {
            return;
        };
        let (device, kind) = (self.device, self.kind);
        let free = move || blocks::give_back(device, kind, block);
        pinning::unpin_all(
            &self.guests,
            block.address..block.address + block.size,
            Some(free),
        );
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shared {
            device,
            kind,
            range,
            ..
        } = &*self.0;
        write!(out, "{kind:?} memory of {device} at {range:#x?}")
    }
}
