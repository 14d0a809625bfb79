//! Host memory at the address of a device allocation.
//!
//! The driver reserves each allocation's addresses in the process, and makes them inaccessible.
//! Ordinary pages can take the place of that reservation. The driver still takes the addresses for
//! the GPU's, so it is never given them as the host's side of a copy.

use std::ffi::c_int;

use gantry_sdk::{Error, Result};

use crate::context::Context;

/// An allocation of at least this size starts on a page, and shares none with another.
const GRANULE_BYTES: u64 = 2 << 20;

pub(super) fn allocate(context: Context, size: u64) -> Result<u64> {
    let address = super::allocate_on_device(context, size.next_multiple_of(GRANULE_BYTES))?;
    // SAFETY: the addresses belong to the new allocation, and the host has nothing there.
    let mapped = unsafe { replace_pages(address, size, libc::PROT_READ | libc::PROT_WRITE) };
    if mapped.is_err() {
        // SAFETY: nothing else knows the allocation.
        context.call(|cuda| unsafe { (cuda.free)(address) })?;
    }
    mapped.map(|()| address)
}

/// Gives the reservation back to the driver.
///
/// # Safety
///
/// The range came from [`allocate`], and nothing uses it any more.
pub(super) unsafe fn remove_host_pages(address: u64, size: u64) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { replace_pages(address, size, libc::PROT_NONE) }
}

/// # Safety
///
/// Nothing uses the pages of the range.
unsafe fn replace_pages(address: u64, size: u64, access: c_int) -> Result<()> {
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: the caller's promise.
    if unsafe { libc::mmap(address as _, size as usize, access, flags, -1, 0) } == libc::MAP_FAILED
    {
        let cause = std::io::Error::last_os_error();
        return Err(Error::out_of_memory(format!(
            "the host cannot map {size} bytes: {cause}"
        )));
    }
    Ok(())
}
