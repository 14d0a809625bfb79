//! One device, as libgomp uses it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use gantry_core::abi::{
    GANTRY_CAN_SHARE_MEMORY, GANTRY_COPY_TO_DEVICE, GANTRY_COPY_TO_HOST, GantryCopyDirection,
};
use gantry_core::{Allocation, Device, Heap, Interop, Kernel, MemoryKind, Operation, Result};
use gantry_os::fork::PerProcess;

use crate::failure::refusal;
use crate::host_code::{DeviceCopy, HostPointers};
use crate::offload_target::{LoadedImage, OffloadTarget, Prepared, Teams};
use crate::readback::{MAX_BLOCK_BYTES, Readback};
use crate::{lock, sanitizer};

pub(crate) struct Target {
    pub(crate) device: Device,
    pub(crate) offload_target: &'static dyn OffloadTarget,
    /// Its OpenMP device number.
    pub(crate) number: u64,
    /// By the address that libgomp knows each by.
    pub(crate) images: Mutex<HashMap<usize, LoadedImage>>,
    /// For host code, the kernel that runs every region.
    pub(crate) entry_kernel: OnceLock<Kernel>,
    /// For host code, its copies of the objects that have `declare target` variables.
    pub(crate) copies: Vec<DeviceCopy>,
    /// For host code that may follow a pointer which gcc has not attached.
    pub(crate) host_pointers: Option<HostPointers>,
    /// Whether libgomp maps nothing, and regions work in the host's memory.
    pub(crate) shares_memory: bool,
    /// Whether the program may put its own work into the native queues of its `async` ones.
    pub(crate) asks_for_streams: bool,
    native_handles: OnceLock<(u64, u64)>,
    /// On a GPU, gcc's OpenMP regions keep their number of teams in one variable, so they take turns.
    region_turn: PerProcess<Mutex<()>>,
    allocations: Heap,
    /// The last launch's scratch memory, which is often too large for the core to keep.
    scratch: PerProcess<Mutex<Option<Allocation>>>,
    pub(crate) readback: PerProcess<Readback>,
}

impl Target {
    pub(crate) fn new(
        device: Device,
        offload_target: &'static dyn OffloadTarget,
        number: u64,
    ) -> Self {
        Self {
            device,
            offload_target,
            number,
            images: Mutex::default(),
            entry_kernel: OnceLock::new(),
            copies: Vec::new(),
            host_pointers: None,
            shares_memory: false,
            asks_for_streams: false,
            native_handles: OnceLock::new(),
            region_turn: PerProcess::new(),
            allocations: Heap::new(Some(device)),
            scratch: PerProcess::new(),
            readback: PerProcess::new(),
        }
    }

    pub(crate) fn allocate(&self, size: u64) -> Result<u64> {
        gantry_os::reserve_stack();
        let size = size.saturating_add(sanitizer::margin(self));
        let allocate = || Allocation::new(self.device, MemoryKind::Device, size);
        let memory = allocate().or_else(|error| {
            let scratch = lock(&self.scratch).take().ok_or(error)?;
            drop(scratch);
            allocate()
        })?;
        Ok(self.allocations.insert(memory))
    }

    pub(crate) fn free(&self, address: u64) -> Result<()> {
        self.await_default_queue()?;
        self.readback.note_change();
        let memory = self.allocations.remove(address);
        if let Some(memory) = &memory {
            let block = address..address + memory.size();
            gantry_watch::unmap(block.clone());
            if let Some(pointers) = &self.host_pointers {
                pointers.forget(block);
            }
        }
        let unknown = || {
            refusal(format_args!(
                "{address:#x} was not allocated on {}",
                self.device
            ))
        };
        memory.map(drop).ok_or_else(unknown)
    }

    pub(crate) fn block_at(&self, address: u64) -> Option<Range<u64>> {
        let block = self.allocations.find(address)?;
        Some(block.address()..block.address() + block.size())
    }

    pub(crate) fn has_allocated(&self, address: u64) -> bool {
        self.allocations.find(address).is_some()
    }

    /// # Safety
    ///
    /// As for [`Self::copy`].
    pub(crate) unsafe fn note_copy(
        &self,
        direction: GantryCopyDirection,
        from: u64,
        to: u64,
        size: u64,
    ) {
        sanitizer::note_copy(direction, from, to, size);
        if let Some(pointers) = &self.host_pointers
            && direction == GANTRY_COPY_TO_DEVICE
        {
            // SAFETY: the caller's promise.
            unsafe { pointers.note_upload(self, from, to, size) };
        }
    }

    /// Refuses a region that may reach the host's data. `settle` waits for the work before it.
    pub(crate) fn check_pointers(
        &self,
        region: u64,
        settle: impl Fn() -> Result<()>,
    ) -> Result<()> {
        (self.host_pointers.as_ref()).map_or(Ok(()), |it| it.check(self, region, settle))
    }

    pub(crate) fn holds_data(&self) -> bool {
        !self.allocations.is_empty()
    }

    pub(crate) fn take_scratch(&self, size: u64) -> Result<Allocation> {
        // One that is too small is freed after the lock.
        let kept = lock(&self.scratch).take();
        kept.filter(|kept| kept.size() >= size).map_or_else(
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
        // SAFETY: the caller's promise.
        unsafe { self.note_copy(direction, from, to, size) };
        if self.is_needless_copy(direction, from, to) {
            return Ok(());
        }
        if self.names_host_code_variable(from, to) {
            // SAFETY: the caller's promise; the host can reach all memory of such a device.
            unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size as usize) };
            return Ok(());
        }
        self.await_default_queue()?;
        let is_read = direction == GANTRY_COPY_TO_HOST;
        // SAFETY: the caller's promise.
        unsafe {
            if !(is_read && self.readback.serve(from, to as *mut u8, size)) {
                self.device.copy(direction, from, to, size)?;
            }
        }
        if !is_read {
            self.readback.note_change();
        }
        Ok(())
    }

    /// A constant has its value already, and cannot be written. gfortran copies back any argument.
    pub(crate) fn is_needless_copy(
        &self,
        direction: GantryCopyDirection,
        from: u64,
        to: u64,
    ) -> bool {
        (direction == GANTRY_COPY_TO_HOST || self.names_host_code_variable(from, to))
            && gantry_os::is_constant_data(to as usize)
    }

    /// Whether a side of a copy is the device's copy of a variable of host code. That memory is
    /// Gantry's own, and the plugin does not know it.
    pub(crate) fn names_host_code_variable(&self, from: u64, to: u64) -> bool {
        let is_variable = |address| self.copies.iter().any(|copy| copy.contains(address));
        is_variable(from) || is_variable(to)
    }

    /// Runs those of one image or of all, once. A device that has failed runs none.
    pub(crate) fn run_destructors(&self, image: Option<usize>) -> Result<()> {
        if self.device.check().is_err() {
            return Ok(());
        }
        let mut images = lock(&self.images);
        let chosen = (images.iter_mut()).filter(|(key, _)| image.is_none_or(|it| it == **key));
        let destructors: Vec<_> = chosen.filter_map(|(_, it)| it.destructors.take()).collect();
        drop(images);
        destructors.into_iter().try_for_each(|run| run(self))
    }

    /// The handles of the device and of its context, if its plugin shows them.
    pub(crate) fn native_handles(&self) -> Result<Option<&(u64, u64)>> {
        let handles = self.device.interop().map(Interop::handles).transpose()?;
        Ok(handles.map(|it| self.native_handles.get_or_init(|| it)))
    }

    /// GCC's own plugin works in CUDA's default stream, so programs call cuBLAS and do not wait.
    pub(crate) fn await_default_queue(&self) -> Result<()> {
        (self.device.interop()).map_or(Ok(()), |it| it.default_queue().finish())
    }

    /// Runs an OpenMP region, whose block of mapped data starts at `variables`.
    ///
    /// # Safety
    ///
    /// Both addresses are what libgomp passed.
    pub(crate) unsafe fn run_region(
        &self,
        function: u64,
        variables: u64,
        teams: Teams,
    ) -> Result<()> {
        self.device.start()?;
        let _turn = (!self.offload_target.runs_host_code()).then(|| lock(&self.region_turn));
        // SAFETY: the caller's promise.
        let prepared = unsafe { self.offload_target.openmp(self, function, variables, teams) }?;
        self.check_pointers(function, || Ok(()))?;
        if self.offload_target.runs_host_code() || !self.device.info().can(GANTRY_CAN_SHARE_MEMORY)
        {
            return self.run(prepared);
        }
        let block = self.allocations.find(variables);
        let size = block
            .filter(|it| it.address() == variables)
            .map(|it| it.size());
        let Some(size) = size.filter(|size| *size <= MAX_BLOCK_BYTES) else {
            return self.run(prepared);
        };
        let launch = |fetch| self.launch(prepared, fetch);
        // SAFETY: libgomp frees the block only after the region.
        unsafe { (self.readback).run(self.device, function, variables..variables + size, launch) }
    }

    pub(crate) fn run(&self, prepared: Prepared) -> Result<()> {
        sanitizer::run(self, || self.launch(prepared, None))?;
        self.readback.note_change();
        Ok(())
    }

    fn launch(&self, mut prepared: Prepared, afterwards: Option<Operation>) -> Result<()> {
        self.await_default_queue()?;
        // A thread that only waited would take a core from the region's own threads.
        prepared.launch.is_for_any_thread = true;
        let launch = Operation::Launch(prepared.launch);
        match afterwards {
            Some(afterwards) => self.device.execute(&mut [launch, afterwards]),
            None => self.device.execute(&mut [launch]),
        }?;
        if let Some(scratch) = prepared.scratch {
            let earlier = lock(&self.scratch).replace(scratch);
            drop(earlier);
        }
        Ok(())
    }
}
