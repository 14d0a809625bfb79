//! One GPU's context, and the memory in it.

use gantry_sdk::Result;
use gantry_sdk::abi::GANTRY_MEMORY_ALIGNMENT;

use crate::api::*;
use crate::driver::{Loader, call, create};
use crate::probe::Gpu;

#[derive(Clone, Copy)]
pub(crate) struct Context {
    pub(crate) gpu: &'static Gpu,
    pub(crate) loader: &'static Loader,
    /// It is never destroyed.
    pub(crate) handle: Handle,
}

impl Context {
    /// It holds this GPU alone, so that freeing host memory waits for no other.
    pub(crate) fn new(gpu: &'static Gpu) -> Result<Self> {
        let (loader, description) = (gpu.loader, ContextDescription::default());
        // SAFETY: the device is the driver's, and the pointers outlive the call.
        let handle = create(|out| unsafe {
            call!(
                loader.context_create,
                gpu.driver,
                &description,
                1,
                &gpu.device,
                out
            )
        })?;
        Ok(Self {
            gpu,
            loader,
            handle,
        })
    }

    /// Pinned host memory, which the GPU reaches at the same address.
    pub(crate) fn allocate_on_host(&self, size: u64) -> Result<u64> {
        let limits = relaxed_limits();
        let description = HostMemoryDescription {
            next: self.extension_for(size, &limits),
            ..Default::default()
        };
        let (allocate, alignment) = (&self.loader.allocate_host, GANTRY_MEMORY_ALIGNMENT);
        // SAFETY: the pointers outlive the call.
        create(|out| unsafe { call!(allocate, self.handle, &description, size, alignment, out) })
    }

    pub(crate) fn allocate_on_device(&self, size: u64) -> Result<u64> {
        let limits = relaxed_limits();
        let description = DeviceMemoryDescription {
            next: self.extension_for(size, &limits),
            ..Default::default()
        };
        let (loader, context, device) = (self.loader, self.handle, self.gpu.device);
        let alignment = GANTRY_MEMORY_ALIGNMENT;
        // SAFETY: the pointers outlive the calls, and nothing has used the memory that is freed.
        unsafe {
            let address = create(|out| {
                call!(
                    loader.allocate_device,
                    context,
                    &description,
                    size,
                    alignment,
                    device,
                    out
                )
            })?;
            // Otherwise a lack of memory would show at the next launch, and lose the device.
            call!(loader.make_resident, context, device, address, size)
                .inspect_err(|_| drop(self.free(address)))?;
            Ok(address)
        }
    }

    /// What a description of `size` bytes has to be extended by.
    fn extension_for(&self, size: u64, limits: &RelaxedLimits) -> usize {
        if size > self.gpu.properties.max_allocation_bytes {
            std::ptr::from_ref(limits) as usize
        } else {
            0
        }
    }

    /// This waits for all launches so far, since a pointer in memory may lead any of them here.
    ///
    /// # Safety
    ///
    /// The address is that of an allocation, which nothing uses any more.
    pub(crate) unsafe fn free(&self, address: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.loader.free, self.handle, address) }
    }
}

fn relaxed_limits() -> RelaxedLimits {
    RelaxedLimits {
        flags: RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        ..Default::default()
    }
}
