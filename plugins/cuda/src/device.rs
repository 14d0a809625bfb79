//! The device's hooks.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};

use gantry_sdk::abi::*;
use gantry_sdk::staging::Stager;
use gantry_sdk::{Device, Error, Global, Image, KernelInfo, Result, host, os};

use crate::context::{Context, PINNED_PORTABLE_MAPPED};
use crate::driver::Driver;
use crate::image::{Kernel, Module};
use crate::mailbox::Mailboxes;
use crate::queue::CudaQueue;
use crate::transfer::PinnedChannel;

type Chore = Box<dyn FnOnce() -> Result<()> + Send>;

pub(crate) struct CudaDevice {
    pub(crate) context: Context,
    pub(crate) stager: Stager<PinnedChannel>,
    pub(crate) mailboxes: Mailboxes,
    /// Names the GPU and the driver in the kernel cache.
    identity: String,
    /// Freeing memory or code waits for every kernel on the GPU, so another thread does it.
    janitor: Sender<Chore>,
    unfinished_frees: Arc<AtomicUsize>,
}

impl CudaDevice {
    pub(crate) fn start(driver: &'static Driver, index: u32) -> Result<Self> {
        let info = crate::probe::describe(driver, index)?;
        let context = Context::retain(driver, index)?;
        let (janitor, chores) = channel::<Chore>();
        let serve = move || {
            let errors = chores.iter().filter_map(|chore| chore().err());
            // A context that has died, or a driver that has shut down, has nothing left to free.
            for error in errors.filter(|error| error.status() != GANTRY_DEVICE_LOST) {
                host::log(
                    GANTRY_LOG_WARNING,
                    format_args!("cuda: freeing failed: {error}"),
                );
            }
        };
        os::spawn("gantry-cuda", serve).map_err(Error::failed)?;
        Ok(Self {
            context,
            stager: Stager::new(move || PinnedChannel::open(context)),
            mailboxes: if crate::probe::has_stream_writes(driver, index) {
                Mailboxes::allocate(context)
            } else {
                Mailboxes::default()
            },
            identity: format!("cuda {} {}", info.driver_version, info.architecture),
            janitor,
            unfinished_frees: Arc::default(),
        })
    }

    fn later(&self, chore: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
        self.janitor.send(Box::new(chore)).map_err(Error::failed)
    }

    fn wait_for_janitor(&self) -> Result<()> {
        let (done, is_done) = channel();
        self.later(move || done.send(()).map_err(Error::failed))?;
        is_done.recv().map_err(Error::failed)
    }

    /// A free that began after a launch would wait for that too, which the host has not allowed for.
    pub(crate) fn finish_frees(&self) -> Result<()> {
        match self.unfinished_frees.load(Ordering::Acquire) {
            0 => Ok(()),
            _ => self.wait_for_janitor(),
        }
    }

    fn try_allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the output is a valid place.
        self.context.call(|cuda| unsafe {
            match kind {
                GANTRY_MEMORY_SHARED => {
                    (cuda.allocate_pinned)(&mut address, size, PINNED_PORTABLE_MAPPED)
                }
                _ => (cuda.allocate)(&mut address, size),
            }
        })?;
        Ok(address)
    }
}

impl Device for CudaDevice {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = CudaQueue;

    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        match self.try_allocate(kind, size) {
            Err(error) if error.status() == GANTRY_OUT_OF_MEMORY => {
                self.wait_for_janitor()?;
                self.try_allocate(kind, size)
            }
            outcome => outcome,
        }
    }

    unsafe fn free(&self, kind: GantryMemoryKind, _size: u64, address: u64) -> Result<()> {
        let (context, unfinished) = (self.context, Arc::clone(&self.unfinished_frees));
        unfinished.fetch_add(1, Ordering::Relaxed);
        self.later(move || {
            // SAFETY: the address came from the matching call, and the host has finished with it.
            let freed = context.call(|cuda| unsafe {
                match kind {
                    GANTRY_MEMORY_SHARED => (cuda.free_pinned)(address),
                    _ => (cuda.free)(address),
                }
            });
            unfinished.fetch_sub(1, Ordering::Release);
            freed
        })
    }

    fn load_image(&self, image: &Image<'_>) -> Result<Module> {
        Module::load(self.context, &self.identity, image)
    }

    fn unload_image(&self, module: Module) -> Result<()> {
        self.later(move || module.unload())
    }

    fn find_kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        module.kernel(name)
    }

    fn find_global(&self, module: &Module, name: &str) -> Result<Global> {
        module.global(name)
    }

    fn create_queue(&'static self, timed: bool) -> Result<CudaQueue> {
        CudaQueue::new(self, timed)
    }
}
