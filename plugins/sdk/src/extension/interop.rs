//! The vendor's own handles.

use std::ffi::c_void;

use gantry_abi::*;

use super::Extension;
use crate::export::{borrow, guard};
use crate::{Device, Result};

/// What a program needs to call the vendor's libraries. [`GantryInteropExtension`] has the full contract.
pub trait Interop: Device {
    /// Bit N stands for the foreign runtime with OpenMP's number N.
    const RUNTIMES: u64;

    /// The handles of the device and of its context.
    fn handles(&self) -> (u64, u64);

    /// Makes this the device that the vendor's libraries use on the calling thread.
    fn make_current(&self) -> Result<()>;

    /// A queue for the program's own work.
    fn create_native_queue(&self) -> Result<u64>;

    /// # Safety
    ///
    /// `queue` is alive, or is zero for the default one.
    unsafe fn is_native_queue_idle(&self, queue: u64) -> Result<bool>;

    /// # Safety
    ///
    /// `queue` came from [`Self::create_native_queue`], and is not used again.
    unsafe fn destroy_native_queue(&self, queue: u64) -> Result<()>;
}

impl<D: Interop> Extension<D> {
    /// Offers the device's implementation of [`Interop`].
    pub fn interop() -> Self {
        Self::new(GANTRY_EXTENSION_INTEROP, || GantryInteropExtension {
            runtimes: D::RUNTIMES,
            handles: Some(handles::<D>),
            make_current: Some(make_current::<D>),
            queue_create: Some(create::<D>),
            queue_is_idle: Some(is_idle::<D>),
            queue_destroy: Some(destroy::<D>),
            ..GantryInteropExtension::empty()
        })
    }
}

unsafe extern "C" fn handles<D: Interop>(
    device: *mut c_void,
    native_device: *mut u64,
    native_context: *mut u64,
) -> GantryStatus {
    // SAFETY: the host passes a started device, and places for the results.
    guard(|| unsafe {
        (*native_device, *native_context) = borrow::<D>(device).handles();
        Ok(())
    })
}

unsafe extern "C" fn make_current<D: Interop>(device: *mut c_void) -> GantryStatus {
    // SAFETY: the host passes a started device.
    guard(|| unsafe { borrow::<D>(device) }.make_current())
}

unsafe extern "C" fn create<D: Interop>(device: *mut c_void, queue: *mut u64) -> GantryStatus {
    // SAFETY: the host passes a started device, and a place for the result.
    guard(|| unsafe {
        borrow::<D>(device)
            .create_native_queue()
            .map(|it| queue.write(it))
    })
}

unsafe extern "C" fn is_idle<D: Interop>(
    device: *mut c_void,
    queue: u64,
    is_idle: *mut u32,
) -> GantryStatus {
    // SAFETY: the host passes a started device, a queue of that, and a place for the result.
    guard(|| unsafe {
        is_idle.write(borrow::<D>(device).is_native_queue_idle(queue)?.into());
        Ok(())
    })
}

unsafe extern "C" fn destroy<D: Interop>(device: *mut c_void, queue: u64) -> GantryStatus {
    // SAFETY: the host passes a started device, and a queue of that which is no longer used.
    guard(|| unsafe { borrow::<D>(device).destroy_native_queue(queue) })
}
