//! What a plugin implements.

use gantry_abi::{GantryCopy, GantryMemoryKind};

use crate::extension::Extension;
use crate::host::LossReporter;
use crate::{DeviceInfo, Error, Fill, Global, Image, KernelInfo, Launch, Result, Wait};

/// A family of devices. The value is never dropped.
pub trait Plugin: Sized + Send + Sync + 'static {
    /// One of its devices, once started.
    type Device: Device;

    /// Finds the devices. If there are none, the error tells the user what is missing.
    fn init() -> Result<Self>;

    /// How many devices it found.
    fn device_count(&self) -> u32;

    /// Describes a device without starting it.
    fn describe(&self, index: u32) -> Result<DeviceInfo>;

    /// What a device offers beyond the hooks.
    fn extensions(&self, _index: u32) -> Vec<Extension<Self::Device>> {
        Vec::new()
    }

    /// Starts a device on its first use.
    fn start_device(&'static self, index: u32, loss: LossReporter) -> Result<Self::Device>;

    /// Called once at exit, after each device's [`Device::fini`].
    fn fini(&self) -> Result<()> {
        Ok(())
    }
}

/// A started device. The value is never dropped, since work may be running at exit.
pub trait Device: Send + Sync + 'static {
    /// A loaded image.
    type Module: Send + Sync;
    /// A kernel of a module. It is dropped before its module is unloaded.
    type Kernel: Send + Sync;
    /// An in-order queue.
    type Queue: Queue<Kernel = Self::Kernel>;

    /// Allocates `size` bytes, aligned to 128, and returns their device address.
    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64>;

    /// Frees an allocation.
    ///
    /// # Safety
    ///
    /// The host passes what [`Self::allocate`] was given and returned, once, after its last use.
    unsafe fn free(&self, kind: GantryMemoryKind, size: u64, address: u64) -> Result<()>;

    /// Loads an image.
    fn load_image(&'static self, image: &Image<'_>) -> Result<Self::Module>;

    /// Unloads an image that no unfinished operation uses.
    fn unload_image(&self, module: Self::Module) -> Result<()> {
        drop(module);
        Ok(())
    }

    /// Finds a kernel by its name in the source.
    fn find_kernel(&self, module: &Self::Module, name: &str) -> Result<(Self::Kernel, KernelInfo)>;

    /// Finds a variable.
    fn find_global(&self, _module: &Self::Module, name: &str) -> Result<Global> {
        Err(Error::not_found(name))
    }

    /// Creates a queue. If `timed`, [`Queue::timing`] will be asked about its operations.
    fn create_queue(&'static self, timed: bool) -> Result<Self::Queue>;

    /// Destroys a queue whose operations have all completed.
    fn destroy_queue(&self, queue: Self::Queue) -> Result<()> {
        drop(queue);
        Ok(())
    }

    /// The host has given up on the device: start no further operation.
    fn abandon(&self) -> Result<()> {
        Ok(())
    }

    /// Called once at exit. Work may be running: do not wait for it, or free what it uses.
    fn fini(&self) -> Result<()> {
        Ok(())
    }
}

/// An in-order queue. Each successful `run`, `copy`, `fill` or `wait_for` adds one operation.
pub trait Queue: Send + Sync {
    /// What it runs.
    type Kernel;

    /// Set this if [`Self::fill`] is implemented. Otherwise the host uses copies.
    const CAN_FILL: bool = false;
    /// Set this if [`Self::wait_for`] is implemented. Otherwise the host waits.
    const CAN_WAIT_FOR: bool = false;
    /// Set this if [`Self::timing`] is implemented. Otherwise the host uses its own times.
    const CAN_TIME: bool = false;
    /// Set this if [`Self::mark`] is implemented.
    const CAN_MARK: bool = false;
    /// Set this if [`Self::limit`] is implemented. Otherwise the device cannot be partitioned.
    const CAN_LIMIT: bool = false;

    /// Limits a new queue to as many compute units as `units` has, preferably those.
    fn limit(&self, _units: std::ops::Range<u32>) -> Result<()> {
        Err(Error::failed(
            "CAN_LIMIT is set, but limit is not implemented",
        ))
    }

    /// Adds a kernel launch.
    ///
    /// # Safety
    ///
    /// The host keeps the kernel, and the memory that it uses, until the operation has completed.
    unsafe fn run(&self, kernel: &Self::Kernel, launch: &Launch<'_>) -> Result<()>;

    /// Adds a copy.
    ///
    /// # Safety
    ///
    /// The host keeps both sides valid until the operation has completed.
    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()>;

    /// Waits, and returns how many operations have completed. An error loses the device.
    fn wait(&self, wait: Wait) -> Result<u64>;

    /// Adds a fill.
    ///
    /// # Safety
    ///
    /// The host keeps the range valid until the operation has completed.
    unsafe fn fill(&self, _fill: &Fill<'_>) -> Result<()> {
        Err(Error::failed(
            "CAN_FILL is set, but fill is not implemented",
        ))
    }

    /// Adds an operation that completes once `other` has completed `target` operations.
    fn wait_for(&self, _other: &Self, _target: u64) -> Result<()> {
        Err(Error::failed(
            "CAN_WAIT_FOR is set, but wait_for is not implemented",
        ))
    }

    /// The host may later wait for just the operations that have been added so far.
    fn mark(&self) -> Result<()> {
        Ok(())
    }

    /// When a completed operation started and ended, on the clock of [`now_ns`](crate::os::now_ns).
    fn timing(&self, _operation: u64) -> Result<(u64, u64)> {
        Err(Error::failed(
            "CAN_TIME is set, but timing is not implemented",
        ))
    }
}
