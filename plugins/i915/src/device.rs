//! The device's hooks.

use std::sync::{Arc, Mutex};

use gantry_sdk::abi::GantryMemoryKind;
use gantry_sdk::host::WorkGate;
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Error, Image, KernelInfo, Result, lock};

use crate::commands::SCRATCH_OFFSET;
use crate::engine::Engine;
use crate::image::{Kernel, Module};
use crate::memory::{Allocations, Object};
use crate::probe::Gpu;
use crate::product::Generation;
use crate::queue::I915Queue;

/// Kernels compute their offsets into private memory in 32 bits.
const MAX_THREAD_MEMORY_BYTES: u64 = 1 << 31;
/// An object for threads that is larger than this is freed after its launch.
const MAX_KEPT_BYTES: u64 = 64 << 20;

/// Memory of which each hardware thread has a share. Batches run one at a time, and so share it.
type ThreadMemory = Mutex<Option<Arc<Object>>>;

pub(crate) struct I915Device {
    pub(crate) gpu: &'static Gpu,
    pub(crate) engine: Engine,
    pub(crate) allocations: Allocations,
    gate: WorkGate,
    scratch: ThreadMemory,
    private: ThreadMemory,
}

impl I915Device {
    pub(crate) fn start(gpu: &'static Gpu, gate: WorkGate) -> Result<Self> {
        Ok(Self {
            gpu,
            gate,
            engine: Engine::new(gpu.allocator, gpu.addressing)?,
            allocations: Allocations::default(),
            scratch: Mutex::default(),
            private: Mutex::default(),
        })
    }

    pub(crate) fn scratch_memory(&self, thread_bytes: u64) -> Result<Option<Arc<Object>>> {
        self.thread_memory(&self.scratch, SCRATCH_OFFSET, thread_bytes)
    }

    pub(crate) fn private_memory(&self, thread_bytes: u64) -> Result<Option<Arc<Object>>> {
        self.thread_memory(&self.private, 0, thread_bytes)
    }

    fn thread_memory(
        &self,
        kept: &ThreadMemory,
        offset: u64,
        thread_bytes: u64,
    ) -> Result<Option<Arc<Object>>> {
        if thread_bytes == 0 {
            return Ok(None);
        }
        let bytes = offset + thread_bytes * self.thread_slots();
        if bytes > MAX_THREAD_MEMORY_BYTES {
            let cause = format!(
                "the kernel's private data would take {bytes} bytes on the whole GPU, and 2 GiB is the limit"
            );
            return Err(Error::out_of_memory(cause));
        }
        let mut kept = lock(kept);
        if kept.as_ref().is_some_and(|object| object.size >= bytes) {
            return Ok(kept.clone());
        }
        let object = Some(Arc::new(self.gpu.allocator.create(bytes)?));
        if bytes <= MAX_KEPT_BYTES {
            kept.clone_from(&object);
        }
        Ok(object)
    }

    /// A thread's share follows from its place on the chip, so places that are disabled count too.
    fn thread_slots(&self) -> u64 {
        const SLOTS_PER_UNIT: u32 = 8;
        let units = match self.gpu.design.generation {
            Generation::Nine => self.gpu.slices * 4 * 8,
            Generation::Eleven => 8 * 8,
            Generation::Twelve => 6 * 16,
        };
        (units.max(self.gpu.execution_units) * SLOTS_PER_UNIT).into()
    }
}

impl Device for I915Device {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = Submitter<I915Queue>;

    /// Both kinds are the same: with softpin, host and GPU see every object at one address.
    fn allocate(&self, _kind: GantryMemoryKind, size: u64) -> Result<u64> {
        Ok(self.allocations.insert(self.gpu.allocator.create(size)?))
    }

    unsafe fn free(&self, _kind: GantryMemoryKind, _size: u64, address: u64) -> Result<()> {
        let unknown = || Error::failed(format!("{address:#x} is not the start of an allocation"));
        self.allocations
            .remove(address)
            .map(drop)
            .ok_or_else(unknown)
    }

    fn load_image(&self, image: &Image<'_>) -> Result<Module> {
        Module::load(self.gpu, image)
    }

    fn find_kernel(&self, module: &Module, name: &str) -> Result<(Kernel, KernelInfo)> {
        module.kernel(name)
    }

    fn create_queue(&'static self, _timed: bool) -> Result<Self::Queue> {
        Ok(Submitter::new(I915Queue::new(self), self.gate))
    }
}
