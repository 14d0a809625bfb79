//! The device's hooks.

use std::sync::Arc;

use gantry_sdk::abi::*;
use gantry_sdk::host::{self, WorkGate};
use gantry_sdk::release::{DeferredRelease, IdleGate};
use gantry_sdk::staging::Stager;
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Global, Image, KernelInfo, Result};

use crate::code::{Kernel, Loader, Module, Stack};
use crate::context::Context;
use crate::driver::Driver;
use crate::memory::{self, BouncePool, PinnedChannel};
use crate::probe;
use crate::queue::{CudaQueue, Fences, Streams};

pub(crate) struct CudaDevice {
    pub(crate) context: Context,
    pub(crate) streams: Arc<Streams>,
    pub(crate) release: DeferredRelease,
    pub(crate) loader: Loader,
    pub(crate) stack: Stack,
    pub(crate) stager: Stager<PinnedChannel>,
    pub(crate) bounce: BouncePool,
    pub(crate) fences: Fences,
    /// Names the GPU and the driver in the kernel cache.
    pub(crate) identity: String,
    gate: WorkGate,
}

impl CudaDevice {
    pub(crate) fn start(driver: &'static Driver, index: u32, gate: WorkGate) -> Result<Self> {
        let info = probe::describe(driver, index)?;
        let context = Context::retain(driver, index)?;
        let streams = Arc::new(Streams::default());
        let watched = Arc::clone(&streams);
        Ok(Self {
            context,
            streams,
            release: DeferredRelease::new(IdleGate::new(move || watched.activity()), gate),
            loader: Loader::default(),
            stack: Stack::new(context, probe::resident_threads(driver, index)?)?,
            stager: Stager::new(move || PinnedChannel::open(context)),
            bounce: BouncePool::new(context),
            fences: if probe::has_stream_writes(driver, index) {
                Fences::allocate(context)
            } else {
                Fences::default()
            },
            identity: format!("cuda {} {}", info.driver_version, info.architecture),
            gate,
        })
    }

    pub(crate) fn idle(&self) -> &IdleGate {
        self.release.idle()
    }

    /// Calls `attempt` again if it ran out of memory, once the deferred frees have been made.
    pub(crate) fn retry_after_frees<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.status() == GANTRY_OUT_OF_MEMORY => {
                self.release.flush();
                attempt()
            }
            outcome => outcome,
        }
    }
}

/// Reports the failure of a release that nobody waits for.
pub(crate) fn log_release(outcome: Result<()>) {
    // A context that has died, or a driver that has shut down, has nothing left to free.
    if let Err(error) = outcome
        && error.status() != GANTRY_DEVICE_LOST
    {
        let message = format_args!("cuda: freeing failed: {error}");
        host::log(GANTRY_LOG_WARNING, message);
    }
}

impl Device for CudaDevice {
    type Module = Arc<Module>;
    type Kernel = Arc<Kernel>;
    type Queue = Submitter<CudaQueue>;

    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        self.retry_after_frees(|| memory::allocate(self.context, kind, size))
    }

    unsafe fn free(&self, kind: GantryMemoryKind, size: u64, address: u64) -> Result<()> {
        // SAFETY: the host's promise.
        unsafe { memory::free(self, kind, address..address + size) }
    }

    fn load_image(&'static self, image: &Image<'_>) -> Result<Arc<Module>> {
        Module::new(self, image).map(Arc::new)
    }

    fn find_kernel(&self, module: &Arc<Module>, name: &str) -> Result<(Arc<Kernel>, KernelInfo)> {
        Kernel::find(module, name)
    }

    fn find_global(&self, module: &Arc<Module>, name: &str) -> Result<Global> {
        module.when_idle(|| module.global(name))
    }

    fn create_queue(&'static self, timed: bool) -> Result<Self::Queue> {
        Ok(Submitter::new(CudaQueue::new(self, timed)?, self.gate))
    }
}
