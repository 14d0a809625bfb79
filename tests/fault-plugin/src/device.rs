//! The device's hooks.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use gantry_sdk::abi::GantryMemoryKind;
use gantry_sdk::host::LossReporter;
use gantry_sdk::native::{Code, Function};
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Global, Image, KernelInfo, Result, lock};

use crate::faults::{self, Health, violation};
use crate::memory::{Lease, Memory};
use crate::queue::FaultQueue;

pub(crate) struct FaultDevice {
    pub(crate) index: u32,
    pub(crate) health: Arc<Health>,
    pub(crate) memory: Memory,
    pub(crate) is_abandoned: AtomicBool,
    is_finalised: AtomicBool,
}

pub(crate) struct Module {
    code: Code,
    found_kernels: Mutex<HashSet<String>>,
    lease: Lease,
}

pub(crate) struct Kernel {
    pub(crate) function: Function,
    pub(crate) lease: Lease,
}

impl FaultDevice {
    pub(crate) fn start(index: u32, loss: LossReporter) -> Result<Self> {
        let is_stopped = RwLock::new(false);
        let device = Self {
            index,
            health: Arc::new(Health { is_stopped, loss }),
            memory: Memory::default(),
            is_abandoned: AtomicBool::new(false),
            is_finalised: AtomicBool::new(false),
        };
        device.enter("device_init")?;
        faults::trace(format_args!("started {index}"));
        Ok(device)
    }

    /// The start of every hook.
    pub(crate) fn enter(&self, hook: &str) -> Result<()> {
        if self
            .is_finalised
            .swap(hook == "device_fini", Ordering::SeqCst)
        {
            violation(format_args!("{hook} was called after device_fini"));
        }
        match self.index {
            0 => faults::inject(hook, Some(&self.health)),
            _ => Ok(()),
        }
    }
}

impl Device for FaultDevice {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = Submitter<FaultQueue>;

    fn allocate(&self, _kind: GantryMemoryKind, size: u64) -> Result<u64> {
        self.enter("allocate")?;
        self.memory.allocate(size)
    }

    unsafe fn free(&self, _kind: GantryMemoryKind, size: u64, address: u64) -> Result<()> {
        self.enter("free")?;
        self.memory.free(address, size);
        Ok(())
    }

    fn load_image(&self, image: &Image<'_>) -> Result<Module> {
        self.enter("load_image")?;
        let (code, lease) = (Code::load(image)?, Lease::default());
        Ok(Module {
            code,
            found_kernels: Mutex::default(),
            lease,
        })
    }

    fn unload_image(&self, module: Module) -> Result<()> {
        if Arc::strong_count(&module.lease) > 1 {
            violation("an image was unloaded while in use");
        }
        self.enter("unload_image")
    }

    fn find_kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        self.enter("find_kernel")?;
        let (function, lease) = (module.code.function(name)?, Arc::clone(&module.lease));
        if !lock(&module.found_kernels).insert(name.to_owned()) {
            violation(format_args!("kernel {name} was asked for twice"));
        }
        // Another thread gets the chance to ask too.
        std::thread::yield_now();
        Ok((Kernel { function, lease }, KernelInfo::default()))
    }

    fn find_global(&self, module: &Module, name: &str) -> Result<Global> {
        self.enter("find_global")?;
        module.code.symbol(name)
    }

    fn create_queue(&'static self, timed: bool) -> Result<Self::Queue> {
        self.enter("queue_create")?;
        let queue = FaultQueue::new(self, timed)?;
        Ok(Submitter::new(queue, self.health.loss.work_gate()))
    }

    fn destroy_queue(&self, queue: Self::Queue) -> Result<()> {
        if queue.holds_operations() || !queue.inner().is_idle() {
            violation("a queue was destroyed with unfinished operations");
        }
        self.enter("queue_destroy")
    }

    fn abandon(&self) -> Result<()> {
        self.is_abandoned.store(true, Ordering::SeqCst);
        self.enter("device_abandon")
    }

    fn fini(&self) -> Result<()> {
        faults::trace(format_args!("device_fini {}", self.index));
        self.enter("device_fini")
    }
}
