//! Memory.
//!
//! An [`Allocation`] has one address. A [`Buffer`] has a copy on each device that uses it, and is
//! migrated between them. The address map finds either from a bare address, so that an operation
//! owns what it touches even if the application named it by a pointer.

mod address_map;
mod allocation;
mod blocks;
mod buffer;
mod direct;
mod host;
pub(crate) mod migration;
mod pinning;
mod pool;
mod runs;
mod slabs;
mod texture;

pub use address_map::Heap;
pub(crate) use address_map::{Owner, owner_of};
pub use allocation::{Allocation, HostAccess, MemoryKind, WeakAllocation};
pub use buffer::{Buffer, Region};
pub use texture::Texture;

use std::ops::Range;

use crate::{Device, Error, ErrorKind, Result};

/// Whether all of `inner` lies in `outer`.
pub(crate) fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Refuses new work if the host's memory is so short that even small allocations may fail.
#[inline]
pub fn check_reserve() -> Result<()> {
    if gantry_os::has_reserve() || (host::free_spare() && gantry_os::has_reserve()) {
        return Ok(());
    }
    Err(exhausted())
}

#[cold]
pub(crate) fn exhausted() -> Error {
    Error::new(ErrorKind::OutOfMemory, "the host is out of memory")
}

/// Calls `attempt` again if it ran out of memory, and some that was kept for reuse could be freed.
#[inline]
pub(crate) fn retry_without_spare<T>(device: Device, attempt: impl Fn() -> Result<T>) -> Result<T> {
    match attempt() {
        Err(error) if error.kind() == ErrorKind::OutOfMemory && free_spare(device) => attempt(),
        outcome => outcome,
    }
}

fn free_spare(device: Device) -> bool {
    let freed = [blocks::free_spare(device), host::free_spare()];
    freed.contains(&true)
}
