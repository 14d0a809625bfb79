//! The device's hooks.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_sdk::abi::*;
use gantry_sdk::extension::{Memory, Unpinned};
use gantry_sdk::host::{self, WorkGate};
use gantry_sdk::release::{DeferredRelease, IdleGate};
use gantry_sdk::slices::Block;
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Error, Image, KernelInfo, Launch, Result};

use crate::context::Context;
use crate::engine::Engine;
use crate::image::{Kernel, Module};
use crate::probe::Gpu;
use crate::queue::LevelZeroQueue;
use crate::transfer::Transfers;
use crate::{launch, pinned, teardown};

pub(crate) struct LevelZeroDevice {
    pub(crate) context: Context,
    /// The one that runs kernels.
    pub(crate) engine: Arc<Engine>,
    pub(crate) transfers: Transfers,
    releases: DeferredRelease,
    /// Of the GPU's memory. The driver would hand out more than there is, and fail at a launch.
    allocated_bytes: Arc<AtomicU64>,
    gate: WorkGate,
}

impl LevelZeroDevice {
    pub(crate) fn start(gpu: &'static Gpu, gate: WorkGate) -> Result<Self> {
        let context = Context::new(gpu)?;
        let engine = Engine::new(context, gpu.compute_group)?;
        let watched = Arc::clone(&engine);
        Ok(Self {
            context,
            engine,
            transfers: Transfers::new(context)?,
            releases: DeferredRelease::new(IdleGate::new(move || watched.activity()), gate),
            allocated_bytes: Arc::default(),
            gate,
        })
    }

    /// Whether a launch should be submitted now.
    pub(crate) fn admits(&self, launch: &Launch<'_>) -> Result<bool> {
        let has_room = self.engine.has_room()?;
        Ok(has_room && self.releases.idle().admits(launch.may_wait))
    }

    /// Returns the serial number of the slice's batch.
    pub(crate) fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch<'_>,
        slice: &[Block],
    ) -> Result<u64> {
        let _no_release = self.releases.idle().enter();
        (self.engine).submit(launch.may_wait, |batch| {
            launch::record(self, batch, kernel, launch, slice)
        })
    }

    /// For the driver's calls that wait for every running kernel.
    pub(crate) fn release_later(
        &self,
        bytes: u64,
        release: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        self.releases.defer(bytes, || {
            if let Err(error) = teardown::skip_if_begun(release) {
                host::log(
                    GANTRY_LOG_WARNING,
                    format_args!("levelzero: a release failed: {error}"),
                );
            }
        });
    }

    /// How much of the GPU's memory an allocation takes.
    fn share(&self, kind: GantryMemoryKind, size: u64) -> u64 {
        if kind == GANTRY_MEMORY_DEVICE || self.context.gpu.is_integrated() {
            size
        } else {
            0
        }
    }

    fn try_allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        let (share, gpu) = (self.share(kind, size), self.context.gpu);
        let add = |bytes: u64| {
            bytes
                .checked_add(share)
                .filter(|sum| *sum <= gpu.memory_bytes)
        };
        (self
            .allocated_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add))
        .map_err(|used| {
            Error::out_of_memory(format!(
                "{used} of the GPU's {} bytes are in use",
                gpu.memory_bytes
            ))
        })?;
        let allocated = if kind == GANTRY_MEMORY_DEVICE && !gpu.is_integrated() {
            self.context.allocate_on_device(size)
        } else {
            self.context.allocate_on_host(size)
        };
        allocated.inspect_err(|_| _ = self.allocated_bytes.fetch_sub(share, Ordering::Relaxed))
    }
}

impl Device for LevelZeroDevice {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = Submitter<LevelZeroQueue>;

    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        match self.try_allocate(kind, size) {
            Err(error) if error.status() == GANTRY_OUT_OF_MEMORY => {
                self.releases.flush();
                self.try_allocate(kind, size)
            }
            outcome => outcome,
        }
    }

    unsafe fn free(&self, kind: GantryMemoryKind, size: u64, address: u64) -> Result<()> {
        let (context, share) = (self.context, self.share(kind, size));
        let allocated_bytes = Arc::clone(&self.allocated_bytes);
        self.release_later(size, move || {
            allocated_bytes.fetch_sub(share, Ordering::Relaxed);
            // SAFETY: the host's promise.
            unsafe { context.free(address) }
        });
        Ok(())
    }

    fn load_image(&self, image: &Image<'_>) -> Result<Module> {
        Module::load(self.context, image)
    }

    fn unload_image(&self, module: Module) -> Result<()> {
        // SAFETY: the host's promise.
        self.release_later(0, || unsafe { module.destroy() });
        Ok(())
    }

    fn find_kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        module.kernel(name)
    }

    fn create_queue(&'static self, _timed: bool) -> Result<Self::Queue> {
        Ok(Submitter::new(LevelZeroQueue::new(self), self.gate))
    }
}

/// Only a discrete GPU offers this.
impl Memory for LevelZeroDevice {
    unsafe fn pin(&self, range: Range<u64>, for_kernels: bool) -> Result<()> {
        if for_kernels {
            return Err(Error::failed(
                "kernels reach only the GPU's own allocations",
            ));
        }
        // SAFETY: the host's promise.
        unsafe { pinned::pin(self.context.gpu, range) }
    }

    fn unpin(&self, range: Range<u64>, _done: Option<Unpinned>) -> Result<()> {
        pinned::unpin(self.context.gpu, range)
    }
}
