//! Host memory at the address of a device allocation.
//!
//! The driver still takes the addresses for the GPU's, so it is never given them as the host's side
//! of a copy.

use gantry_sdk::Result;
use gantry_sdk::mirror::add_host_pages;

use crate::context::Context;

/// An allocation of at least this size starts on a page, and shares none with another.
const GRANULE_BYTES: u64 = 2 << 20;

pub(super) fn allocate(context: Context, size: u64) -> Result<u64> {
    let address = super::allocate_on_device(context, size.next_multiple_of(GRANULE_BYTES))?;
    // SAFETY: the addresses belong to the new allocation, and the host has nothing there.
    let mapped = unsafe { add_host_pages(address, size) };
    if mapped.is_err() {
        // SAFETY: nothing else knows the allocation.
        context.call(|cuda| unsafe { (cuda.free)(address) })?;
    }
    mapped.map(|()| address)
}
