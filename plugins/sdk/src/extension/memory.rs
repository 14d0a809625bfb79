//! Pinning, mirrored memory and peer copies.

use std::ffi::c_void;
use std::ops::Range;

use gantry_abi::*;

use super::Extension;
use crate::export::{borrow, guard};
use crate::{Device, Error, Result};

/// Faster ways to a device's own memory. [`GantryMemoryExtension`] has the full contract.
pub trait Memory: Device {
    /// Prepares host memory for copies marked [`GANTRY_COPY_PINNED`]. If `for_kernels` is set,
    /// kernels must reach it too, at the same address.
    ///
    /// # Safety
    ///
    /// The range is mapped.
    unsafe fn pin(&self, range: Range<u64>, for_kernels: bool) -> Result<()>;

    /// Undoes one successful [`Self::pin`]. The host keeps the memory until `done` is dropped.
    /// Without `done`, the memory is the application's, and may be gone already.
    fn unpin(&self, range: Range<u64>, done: Option<Unpinned>) -> Result<()>;

    /// Lets copies on this device have their source on `peer`.
    fn connect(&self, _peer: &Self) -> Result<()> {
        Err(Error::failed("the device cannot copy from another"))
    }
}

/// Dropping it tells the host that it may free memory that was pinned.
pub struct Unpinned {
    done: unsafe extern "C" fn(*mut c_void),
    user: usize,
}

impl Drop for Unpinned {
    fn drop(&mut self) {
        // SAFETY: both came from the host, which lets any thread make this call once.
        unsafe { (self.done)(self.user as *mut c_void) };
    }
}

impl<D: Memory> Extension<D> {
    /// Offers the device's implementation of [`Memory`].
    pub fn memory() -> Self {
        Self::memory_with(0)
    }

    /// As [`Self::memory`], if [`Device::allocate`] accepts further kinds. `flags` holds
    /// `GANTRY_MEMORY_CAN_*` bits.
    pub fn memory_with(flags: u64) -> Self {
        let table = GantryMemoryExtension {
            flags,
            pin: Some(pin::<D>),
            unpin: Some(unpin::<D>),
            connect: Some(connect::<D>),
            ..GantryMemoryExtension::empty()
        };
        Self::new(GANTRY_EXTENSION_MEMORY, move || table)
    }
}

unsafe extern "C" fn pin<D: Memory>(
    device: *mut c_void,
    address: u64,
    size: u64,
    flags: u32,
) -> GantryStatus {
    let for_kernels = flags & GANTRY_PIN_FOR_KERNELS != 0;
    // SAFETY: the host passes a started device, and memory that is mapped.
    guard(|| unsafe { borrow::<D>(device).pin(address..address + size, for_kernels) })
}

unsafe extern "C" fn unpin<D: Memory>(
    device: *mut c_void,
    address: u64,
    size: u64,
    done: Option<unsafe extern "C" fn(*mut c_void)>,
    user: *mut c_void,
) -> GantryStatus {
    let user = user as usize;
    let done = done.map(|done| Unpinned { done, user });
    // SAFETY: the host passes a started device.
    guard(|| unsafe { borrow::<D>(device) }.unpin(address..address + size, done))
}

unsafe extern "C" fn connect<D: Memory>(device: *mut c_void, peer: *mut c_void) -> GantryStatus {
    // SAFETY: the host passes two started devices of this plugin.
    guard(|| unsafe { borrow::<D>(device).connect(borrow(peer)) })
}
