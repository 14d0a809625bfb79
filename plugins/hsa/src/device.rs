//! The device's hooks.

use std::ops::Range;

use gantry_sdk::abi::*;
use gantry_sdk::extension::{Memory, Unpinned};
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Error, Global, Image, KernelInfo, Result};
use hsa_sys::hsa_agent_t;

use crate::context::Context;
use crate::image::{Kernel, Module};
use crate::queue::HsaQueue;
use crate::ring::Rings;
use crate::transfer::Staging;

pub(crate) struct HsaDevice {
    pub(crate) context: &'static Context,
    pub(crate) rings: Rings,
    pub(crate) staging: Staging,
    all_gpus: &'static [hsa_agent_t],
}

impl HsaDevice {
    pub(crate) fn new(context: &'static Context, all_gpus: &'static [hsa_agent_t]) -> Self {
        let staging = Staging::new(context);
        Self {
            context,
            rings: Rings::default(),
            staging,
            all_gpus,
        }
    }
}

impl Device for HsaDevice {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = Submitter<HsaQueue>;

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

    fn create_queue(&'static self, timed: bool) -> Result<Self::Queue> {
        let queue = HsaQueue::new(self, timed)?;
        Ok(Submitter::new(queue, self.context.loss.work_gate()))
    }

    fn abandon(&self) -> Result<()> {
        self.context.abandon();
        Ok(())
    }
}

/// Lets several GPUs use one shared allocation. Copies are staged whether memory is pinned or not.
impl Memory for HsaDevice {
    unsafe fn pin(&self, range: Range<u64>, for_kernels: bool) -> Result<()> {
        if !for_kernels {
            return Err(Error::failed("the plugin pins no memory for copies"));
        }
        // The runtime refuses memory that it has not allocated itself.
        self.context.memory.allow_access(self.all_gpus, range.start)
    }

    /// Access ends when the allocation is freed.
    fn unpin(&self, _range: Range<u64>, _done: Option<Unpinned>) -> Result<()> {
        Ok(())
    }
}
