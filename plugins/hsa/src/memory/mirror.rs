//! Device memory with host pages at the same address.
//!
//! An ordinary allocation will not do: with a large PCI window its addresses show the GPU's memory
//! to the host, and the runtime reuses that mapping after a free. So the addresses are reserved
//! apart from the memory, which only ROCr 6 can do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use gantry_sdk::mirror::{add_host_pages, remove_host_pages};
use gantry_sdk::{Error, Result, lock};
use hsa_sys::virtual_memory::{Access, VirtualMemory};
use hsa_sys::*;

use crate::driver::Driver;
use crate::probe::Gpu;

/// The largest page of any host.
const GRANULE_BYTES: u64 = 64 << 10;

/// The start and the end of each, on all GPUs.
static MIRRORS: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// The runtime takes these addresses for the GPU's, so they must never be pinned.
pub(crate) fn overlaps(range: &Range<u64>) -> bool {
    (lock(&MIRRORS).range(..range.end).next_back()).is_some_and(|(_, &end)| end > range.start)
}

fn functions(gpu: &Gpu) -> Result<VirtualMemory> {
    (gpu.virtual_memory).ok_or_else(|| Error::failed("the GPU has no mirrored memory"))
}

pub(super) fn allocate(driver: &Driver, gpu: &Gpu, size: u64) -> Result<u64> {
    let (api, size) = (functions(gpu)?, size.next_multiple_of(GRANULE_BYTES));
    // SAFETY: the output is a valid place.
    let address =
        driver.get(|_, address| unsafe { (api.address_reserve)(address, size as usize, 0, 0) })?;
    // SAFETY: the addresses have just been reserved, and nothing else knows them.
    unsafe {
        if let Err(error) = populate(driver, gpu, address, size) {
            // Unmapping fails if nothing was mapped yet, which does no harm.
            (api.unmap)(address, size as usize);
            (api.address_free)(address, size as usize);
            return Err(error);
        }
    }
    lock(&MIRRORS).insert(address, address + size);
    Ok(address)
}

/// # Safety
///
/// The range is reserved, and unused.
unsafe fn populate(driver: &Driver, gpu: &Gpu, address: u64, size: u64) -> Result<()> {
    let (api, pool, bytes) = (functions(gpu)?, gpu.pools.device.handle, size as usize);
    let access = Access {
        permissions: HSA_ACCESS_PERMISSION_RW,
        agent: gpu.agent,
    };
    // SAFETY: the caller's promise, and the output is a valid place.
    unsafe {
        let handle = driver
            .get(|_, handle| (api.handle_create)(pool, bytes, VirtualMemory::PINNED, 0, handle))?;
        let mapped = driver.call(|_| (api.map)(address, bytes, 0, handle, 0));
        // From here on, only the mapping keeps the memory.
        mapped.and(driver.call(|_| (api.handle_release)(handle)))?;
        driver.call(|_| (api.set_access)(address, bytes, &access, 1))?;
        add_host_pages(address, size)
    }
}

/// # Safety
///
/// The range came from [`allocate`], and nothing uses it any more.
pub(super) unsafe fn free(driver: &Driver, gpu: &Gpu, address: u64, size: u64) -> Result<()> {
    let (api, size) = (functions(gpu)?, size.next_multiple_of(GRANULE_BYTES));
    lock(&MIRRORS).remove(&address);
    // SAFETY: the caller's promise.
    unsafe {
        remove_host_pages(address, size)?;
        driver.call(|_| (api.unmap)(address, size as usize))?;
        driver.call(|_| (api.address_free)(address, size as usize))
    }
}
