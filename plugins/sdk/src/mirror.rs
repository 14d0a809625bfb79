//! The host's side of `GANTRY_MEMORY_MIRRORED`, for a driver that reserves the addresses of device
//! memory in the process. Ordinary pages can take the place of that reservation.

use std::ffi::c_int;

use crate::{Error, Result};

/// # Safety
///
/// The range starts on a page, and the host has nothing but the driver's reservation in its pages.
pub unsafe fn add_host_pages(address: u64, size: u64) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { replace_pages(address, size, libc::PROT_READ | libc::PROT_WRITE) }
}

/// Gives the reservation back to the driver.
///
/// # Safety
///
/// [`add_host_pages`] took the range, and nothing uses it any more.
pub unsafe fn remove_host_pages(address: u64, size: u64) -> Result<()> {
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
