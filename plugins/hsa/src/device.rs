//! The device's hooks.

use gantry_sdk::abi::*;
use gantry_sdk::{Device, Global, Image, KernelInfo, Result};

use crate::context::Context;
use crate::image::{Kernel, Module};
use crate::queue::HsaQueue;
use crate::ring::Rings;
use crate::transfer::Staging;

pub(crate) struct HsaDevice {
    pub(crate) context: &'static Context,
    pub(crate) rings: Rings,
    pub(crate) staging: Staging,
}

impl HsaDevice {
    pub(crate) fn new(context: &'static Context) -> Self {
        let staging = Staging::new(context);
        Self {
            context,
            rings: Rings::default(),
            staging,
        }
    }
}

impl Device for HsaDevice {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = HsaQueue;

    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        match kind {
            GANTRY_MEMORY_SHARED => self.context.memory.allocate_shared(size),
            _ => self.context.memory.allocate_on_device(size),
        }
    }

    unsafe fn free(&self, _kind: GantryMemoryKind, _size: u64, address: u64) -> Result<()> {
        // SAFETY: the host's promise.
        unsafe { self.context.memory.free(address) }
    }

    fn load_image(&self, image: &Image<'_>) -> Result<Module> {
        Module::load(self.context, image)
    }

    fn find_kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        module.kernel(name)
    }

    fn find_global(&self, module: &Module, name: &str) -> Result<Global> {
        module.global(name)
    }

    fn create_queue(&'static self, timed: bool) -> Result<HsaQueue> {
        HsaQueue::new(self, timed)
    }

    fn abandon(&self) -> Result<()> {
        self.context.abandon();
        Ok(())
    }
}
