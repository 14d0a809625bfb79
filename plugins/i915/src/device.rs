//! The device's hooks.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use gantry_sdk::abi::{GANTRY_MEMORY_SHARED, GantryMemoryKind};
use gantry_sdk::extension::{Memory, Unpinned};
use gantry_sdk::host::WorkGate;
use gantry_sdk::submission::Submitter;
use gantry_sdk::{Device, Error, Image, KernelInfo, Result, lock};

use crate::commands::SCRATCH_OFFSET;
use crate::engine::Engine;
use crate::image::{Kernel, Module};
use crate::mapping::LOW_ADDRESSES;
use crate::memory::{Allocations, Object, PAGE_BYTES};
use crate::probe::Gpu;
use crate::queue::I915Queue;
use crate::zebin::KernelMetadata;

/// Kernels compute their offsets into private memory in 32 bits.
const MAX_THREAD_MEMORY_BYTES: u64 = 1 << 31;
/// An object for threads that is larger than this is freed after the last launch that uses it.
const MAX_KEPT_BYTES: u64 = 64 << 20;

/// Memory of which each hardware thread has a share. Batches run one at a time, and so share it.
pub(crate) struct ThreadMemory {
    pub(crate) scratch: Option<Arc<Object>>,
    pub(crate) private: Option<Arc<Object>>,
}

/// The objects of earlier launches, for later ones.
#[derive(Default)]
struct Reusable {
    kept: Option<Arc<Object>>,
    large: Weak<Object>,
}

pub(crate) struct I915Device {
    pub(crate) gpu: &'static Gpu,
    pub(crate) engine: Engine,
    pub(crate) allocations: Allocations,
    gate: WorkGate,
    scratch: Mutex<Reusable>,
    private: Mutex<Reusable>,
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

    pub(crate) fn thread_memory(&self, kernel: &KernelMetadata) -> Result<ThreadMemory> {
        Ok(ThreadMemory {
            scratch: self.thread_object(&self.scratch, SCRATCH_OFFSET, kernel.scratch_bytes)?,
            private: self.thread_object(&self.private, 0, kernel.private_bytes)?,
        })
    }

    fn thread_object(
        &self,
        reusable: &Mutex<Reusable>,
        offset: u64,
        thread_bytes: u64,
    ) -> Result<Option<Arc<Object>>> {
        if thread_bytes == 0 {
            return Ok(None);
        }
        let bytes = offset + thread_bytes * self.gpu.topology.thread_slots();
        if bytes > MAX_THREAD_MEMORY_BYTES {
            let cause = format!(
                "the kernel's private data would take {bytes} bytes on the whole GPU, and 2 GiB is the limit"
            );
            return Err(Error::out_of_memory(cause));
        }
        let mut reusable = lock(reusable);
        let earlier = [reusable.kept.clone(), reusable.large.upgrade()];
        if let Some(object) = earlier.into_iter().flatten().find(|it| it.size >= bytes) {
            return Ok(Some(object));
        }
        let object = Arc::new(self.gpu.allocator.create(bytes)?);
        if bytes <= MAX_KEPT_BYTES {
            reusable.kept = Some(Arc::clone(&object));
        } else {
            reusable.large = Arc::downgrade(&object);
        }
        Ok(Some(object))
    }
}

impl Device for I915Device {
    type Module = Module;
    type Kernel = Kernel;
    type Queue = Submitter<I915Queue>;

    fn allocate(&self, kind: GantryMemoryKind, size: u64) -> Result<u64> {
        let object = match kind {
            GANTRY_MEMORY_SHARED => self.gpu.allocator.create_shared(size),
            _ => self.gpu.allocator.create(size),
        };
        self.allocations.insert(object?)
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

/// Only offered with softpin. Nothing is mirrored, since the GPU has no memory of its own.
impl Memory for I915Device {
    unsafe fn pin(&self, range: Range<u64>, for_kernels: bool) -> Result<()> {
        let allocator = self.gpu.allocator;
        let refusal = if !for_kernels {
            "the processor does this GPU's copies, so pinning gains nothing"
        } else if !range.start.is_multiple_of(PAGE_BYTES) {
            // The page could also hold a range that is pinned, and unpinned, at another time.
            "the memory does not start a page"
        } else if allocator.window.is_some() && range.end > LOW_ADDRESSES.end {
            "the memory lies beyond the GPU's addresses"
        } else {
            let object = allocator.borrow(range.start..range.end.next_multiple_of(PAGE_BYTES))?;
            return self.allocations.insert(object).map(drop);
        };
        Err(Error::failed(refusal))
    }

    fn unpin(&self, range: Range<u64>, done: Option<Unpinned>) -> Result<()> {
        let object = self.allocations.remove(range.start);
        let object = object.ok_or_else(|| Error::failed("the memory is not pinned"))?;
        if let Some(done) = done {
            object.keep_until_dropped(done);
        }
        Ok(())
    }

    /// The processor does the copies, and reaches the memory of every GPU.
    fn connect(&self, _peer: &Self) -> Result<()> {
        Ok(())
    }
}
