//! The device's hooks.

use std::ops::Range;

use gantry_sdk::abi::*;
use gantry_sdk::extension::{Memory, Unpinned};
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Error, Global, Image, KernelInfo, Result};
use hsa_sys::hsa_agent_t;

use crate::context::Context;
use crate::image::{Kernel, Module};
use crate::memory::peers::Peers;
use crate::memory::{mirror, pinning};
use crate::queue::HsaQueue;
use crate::ring::Rings;
use crate::transfer::Staging;

pub(crate) struct HsaDevice {
    pub(crate) context: &'static Context,
    pub(crate) rings: Rings,
    pub(crate) staging: Staging,
    pub(crate) peers: Peers,
    all_gpus: Vec<hsa_agent_t>,
}

impl HsaDevice {
    pub(crate) fn new(context: &'static Context, all_gpus: Vec<hsa_agent_t>) -> Self {
        let staging = Staging::new(context);
        Self {
            context,
            rings: Rings::default(),
            staging,
            peers: Peers::default(),
            all_gpus,
        }
    }
}

impl Device for HsaDevice {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = Submitter<HsaQueue>;

    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        self.context.memory.allocate(kind, size)
    }

    unsafe fn free(&self, kind: GantryMemoryKind, size: u64, address: u64) -> Result<()> {
        // SAFETY: the host's promise.
        unsafe { self.context.memory.free(kind, size, address) }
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

impl Memory for HsaDevice {
    unsafe fn pin(&self, range: Range<u64>, for_kernels: bool) -> Result<()> {
        let context = self.context;
        if mirror::overlaps(&range) {
            Err(Error::failed("these addresses are also a GPU's"))
        } else if for_kernels {
            // This lets several GPUs use one shared allocation. The runtime refuses other memory.
            context.driver.allow_access(&self.all_gpus, range.start)
        } else if context.gpu.pools.is_device_on_host {
            Err(Error::failed("the host copies to this GPU's memory itself"))
        } else {
            // SAFETY: the host's promise.
            unsafe { pinning::pin(context.driver, range) }
        }
    }

    /// Access for kernels ends when the allocation is freed.
    fn unpin(&self, range: Range<u64>, _done: Option<Unpinned>) -> Result<()> {
        pinning::unpin(self.context.driver, range)
    }

    fn connect(&self, peer: &Self) -> Result<()> {
        self.peers.connect(self.context.gpu, peer.context.gpu)
    }
}
