//! Memory: raw allocations on one device, and buffers that move between devices.

mod allocation;
mod buffer;
mod holders;
mod host;
mod pool;

pub use allocation::{Allocation, MemoryKind};
pub use buffer::{Buffer, Region};
pub(crate) use pool::Pool;

use crate::{Device, Error, ErrorKind, Result};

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
    let freed = [allocation::free_spare(device), host::free_spare()];
    freed.contains(&true)
}
