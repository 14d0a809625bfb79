//! One device, as libgomp uses it.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use gantry_core::abi::GantryCopyDirection;
use gantry_core::{Allocation, Device, Kernel, MemoryKind, Operation, Result};

use crate::failure::refusal;
use crate::flavour::{Flavour, LoadedImage, Prepared};
use crate::lock;

pub(crate) struct Target {
    pub(crate) device: Device,
    pub(crate) flavour: &'static dyn Flavour,
    /// Its OpenMP device number.
    pub(crate) number: u64,
    /// By the address that libgomp knows each by.
    pub(crate) images: Mutex<HashMap<usize, LoadedImage>>,
    /// For host code, the kernel that runs every region.
    pub(crate) entry_kernel: OnceLock<Kernel>,
    allocations: Mutex<HashMap<u64, Allocation>>,
    /// The last launch's scratch memory, which is often too large for the core to keep.
    scratch: Mutex<Option<Allocation>>,
}

impl Target {
    pub(crate) fn new(device: Device, flavour: &'static dyn Flavour, number: u64) -> Self {
        Self {
            device,
            flavour,
            number,
            images: Mutex::default(),
            entry_kernel: OnceLock::new(),
            allocations: Mutex::default(),
            scratch: Mutex::default(),
        }
    }

    pub(crate) fn allocate(&self, size: u64) -> Result<u64> {
        let allocate = || Allocation::new(self.device, MemoryKind::Device, size);
        let memory = allocate().or_else(|error| {
            let scratch = lock(&self.scratch).take().ok_or(error)?;
            drop(scratch);
            allocate()
        })?;
        let address = memory.address();
        lock(&self.allocations).insert(address, memory);
        Ok(address)
    }

    pub(crate) fn free(&self, address: u64) -> Result<()> {
        let memory = lock(&self.allocations).remove(&address);
        let unknown = || {
            refusal(format_args!(
                "{address:#x} was not allocated on {}",
                self.device
            ))
        };
        memory.map(drop).ok_or_else(unknown)
    }

    pub(crate) fn take_scratch(&self, size: u64) -> Result<Allocation> {
        let kept = lock(&self.scratch)
            .take()
            .filter(|kept| kept.size() >= size);
        kept.map_or_else(
            || Allocation::new(self.device, MemoryKind::Device, size),
            Ok,
        )
    }

    /// # Safety
    ///
    /// Both ranges are what libgomp passed.
    pub(crate) unsafe fn copy(
        &self,
        direction: GantryCopyDirection,
        from: u64,
        to: u64,
        size: u64,
    ) -> Result<()> {
        // A `declare target` variable of host code is its own device copy.
        if from == to && self.flavour.runs_host_code() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.device.copy(direction, from, to, size) }
    }

    pub(crate) fn run(&self, prepared: Prepared) -> Result<()> {
        self.device
            .execute(&mut [Operation::Launch(prepared.launch)])?;
        if let Some(scratch) = prepared.scratch {
            let earlier = lock(&self.scratch).replace(scratch);
            drop(earlier);
        }
        Ok(())
    }
}
