//! Allocations, and the host memory that the GPU can reach.

mod bounce;
mod channel;
mod mirror;
pub(crate) mod ranges;
pub(crate) mod texture;

use std::ops::Range;

use gantry_sdk::abi::*;
use gantry_sdk::extension::{Memory, Unpinned};
use gantry_sdk::release::Urgency;
use gantry_sdk::{Error, Result};

use crate::context::{Context, PINNED_PORTABLE_MAPPED};
use crate::device::{CudaDevice, log_release};
use crate::driver::{Driver, PEER_ACCESS_ALREADY_ENABLED};
pub(crate) use bounce::{BouncePool, MAX_BOUNCED_BYTES, Slot};
pub(crate) use channel::PinnedChannel;
use ranges::{Claim, HostMemory};

pub(crate) fn allocate(context: Context, kind: GantryMemoryKind, size: u64) -> Result<u64> {
    let (address, memory) = match kind {
        GANTRY_MEMORY_SHARED => (context.allocate_pinned(size)?, HostMemory::Shared),
        GANTRY_MEMORY_MIRRORED => (mirror::allocate(context, size)?, HostMemory::Mirror),
        GANTRY_MEMORY_MANAGED => return allocate_managed(context, size),
        _ => return allocate_on_device(context, size),
    };
    ranges::insert(address..address + size, memory);
    Ok(address)
}

fn allocate_on_device(context: Context, size: u64) -> Result<u64> {
    let mut address = 0;
    // SAFETY: the output is a valid place.
    context.call(|cuda| unsafe { (cuda.allocate)(&mut address, size) })?;
    Ok(address)
}

fn allocate_managed(context: Context, size: u64) -> Result<u64> {
    const ATTACH_GLOBAL: u32 = 1;
    let mut address = 0;
    // SAFETY: the output is a valid place.
    context.call(|cuda| unsafe { (cuda.allocate_managed)(&mut address, size, ATTACH_GLOBAL) })?;
    Ok(address)
}

/// # Safety
///
/// The range came from [`allocate`] for this kind, and nothing uses it any more.
pub(crate) unsafe fn free(
    device: &CudaDevice,
    kind: GantryMemoryKind,
    range: Range<u64>,
) -> Result<()> {
    let (context, address, size) = (device.context, range.start, range.end - range.start);
    if matches!(kind, GANTRY_MEMORY_SHARED | GANTRY_MEMORY_MIRRORED) {
        ranges::remove(address);
    }
    if kind == GANTRY_MEMORY_MIRRORED {
        // SAFETY: the caller's promise.
        unsafe { gantry_sdk::mirror::remove_host_pages(address, size) }?;
    }
    // SAFETY: the caller's promise.
    let free = move |cuda: &Driver| unsafe {
        match kind {
            GANTRY_MEMORY_SHARED => (cuda.free_pinned)(address),
            _ => (cuda.free)(address),
        }
    };
    (device.release).defer(size, move || log_release(context.call(free)));
    Ok(())
}

impl CudaDevice {
    /// # Safety
    ///
    /// The range is mapped.
    unsafe fn register(&self, range: Range<u64>) -> Result<()> {
        let (start, size) = (range.start, range.end - range.start);
        // SAFETY: the caller's promise.
        (self.context).call(|cuda| unsafe { (cuda.register)(start, size, PINNED_PORTABLE_MAPPED) })
    }

    fn check_kernels_reach(&self, address: u64) -> Result<()> {
        let mut on_device = 0;
        // SAFETY: the output is a valid place.
        (self.context).call(|cuda| unsafe { (cuda.device_pointer)(&mut on_device, address, 0) })?;
        if on_device != address {
            return Err(Error::failed("the GPU sees that memory at another address"));
        }
        Ok(())
    }
}

impl Memory for CudaDevice {
    unsafe fn pin(&self, range: Range<u64>, for_kernels: bool) -> Result<()> {
        match ranges::claim(range.clone()) {
            Claim::Refused => return Err(Error::failed("the memory overlaps a pinned range")),
            Claim::Joined => {}
            Claim::First => {
                // SAFETY: the host's promise.
                let registered = unsafe { self.register(range.clone()) };
                registered.inspect_err(|_| ranges::remove(range.start))?;
                ranges::insert(range.clone(), HostMemory::Registered { pins: 1 });
            }
        }
        if for_kernels && let Err(error) = self.check_kernels_reach(range.start) {
            return self.unpin(range, None).and(Err(error));
        }
        Ok(())
    }

    fn unpin(&self, range: Range<u64>, done: Option<Unpinned>) -> Result<()> {
        if !ranges::leave(range.start) {
            return Ok(());
        }
        let (context, start, is_borrowed) = (self.context, range.start, done.is_none());
        let unregister = move || {
            // SAFETY: the range is registered, and no operation uses it.
            log_release(context.call(|cuda| unsafe { (cuda.unregister)(start) }));
            ranges::remove(start);
            drop(done);
        };
        if is_borrowed {
            // The application may reuse the addresses, and pass them to CUDA itself.
            self.release.hurry(unregister);
        } else {
            self.release.defer(range.end - start, unregister);
        }
        Ok(())
    }

    fn connect(&self, peer: &Self) -> Result<()> {
        let (context, peer, mut can_access) = (self.context, peer.context, 0);
        // SAFETY: the output is a valid place.
        context.call(|cuda| unsafe {
            (cuda.can_access_peer)(&mut can_access, context.device, peer.device)
        })?;
        if can_access == 0 {
            return Err(Error::failed("no link joins the two GPUs"));
        }
        // SAFETY: both contexts are retained for ever.
        let enable =
            || context.status_of(|cuda| unsafe { (cuda.enable_peer_access)(peer.handle, 0) });
        match self.idle().try_run(Urgency::Low, enable) {
            Ok(PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            Ok(status) => context.driver.check(status),
            Err(_) => Err(Error::busy("the GPU is not idle")),
        }
    }
}
