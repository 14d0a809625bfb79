//! The application's memory, locked so that the DMA engines reach it. A lock serves every GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use gantry_sdk::{Error, Result, lock};
use hsa_sys::*;

use crate::driver::Driver;

struct Locked {
    end: u64,
    /// The GPUs see the range at an address of their own.
    gpu_address: u64,
    pins: u32,
}

/// By their starts. No two overlap.
static LOCKED: Mutex<BTreeMap<u64, Locked>> = Mutex::new(BTreeMap::new());

/// # Safety
///
/// The range is mapped.
pub(crate) unsafe fn pin(driver: &Driver, range: Range<u64>) -> Result<()> {
    let mut locked = lock(&LOCKED);
    if let Some((&start, earlier)) = locked.range_mut(..range.end).next_back()
        && earlier.end > range.start
    {
        if (start..earlier.end) != range {
            return Err(Error::failed("the range overlaps one that is pinned"));
        }
        earlier.pins += 1;
        return Ok(());
    }
    // Unlocking would take such memory away from the GPUs.
    if is_known(driver, range.start)? || is_known(driver, range.end - 1)? {
        return Err(Error::failed("AMD's runtime has this memory already"));
    }
    let (size, all_gpus) = ((range.end - range.start) as usize, std::ptr::null_mut());
    // SAFETY: the caller's promise, and the output is a valid place for a pointer.
    let gpu_address = driver.get(|hsa, address: *mut u64| unsafe {
        hsa.hsa_amd_memory_lock(range.start as _, size, all_gpus, 0, address.cast())
    })?;
    let new = Locked {
        end: range.end,
        gpu_address,
        pins: 1,
    };
    locked.insert(range.start, new);
    Ok(())
}

/// Does nothing for a range that [`pin`] has not taken.
pub(crate) fn unpin(driver: &Driver, range: Range<u64>) -> Result<()> {
    let mut locked = lock(&LOCKED);
    let Some(found) = (locked.get_mut(&range.start)).filter(|found| found.end == range.end) else {
        return Ok(());
    };
    found.pins -= 1;
    if found.pins > 0 {
        return Ok(());
    }
    locked.remove(&range.start);
    // SAFETY: the runtime looks the address up, and does not follow it.
    driver.call(|hsa| unsafe { hsa.hsa_amd_memory_unlock(range.start as _) })
}

/// Where the GPUs see a byte that is locked, or lies in a shared allocation.
pub(crate) fn gpu_address(host: u64) -> u64 {
    match lock(&LOCKED).range(..=host).next_back() {
        Some((start, found)) if host < found.end => found.gpu_address + (host - start),
        _ => host,
    }
}

fn is_known(driver: &Driver, address: u64) -> Result<bool> {
    Ok(driver.pointer_info(address)?.type_ != HSA_EXT_POINTER_TYPE_UNKNOWN)
}
