//! Kernel launches.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use gantry_abi::{
    GANTRY_LAUNCH_INDEPENDENT, GANTRY_LAUNCH_MAY_WAIT, GANTRY_LAUNCH_ON_ANY_THREAD,
    GANTRY_LAUNCH_TIMED, GantryGrid, GantryLaunch, Growable,
};
use smallvec::SmallVec;

use super::flag_if;
use crate::device::Activity;
use crate::device::stream::Stream;
use crate::memory::migration::Need;
use crate::plugin::required;
use crate::{Allocation, Buffer, Device, Error, ErrorKind, Grid, Kernel, Region, Result, memory};

const POINTER_BYTES: usize = 8;

/// A kernel's argument block, and the buffers whose addresses belong in it.
#[derive(Clone, Default)]
pub struct Arguments {
    bytes: SmallVec<[u8; 64]>,
    /// Where in the block each of `buffers` has its address.
    pointer_offsets: SmallVec<[u32; 4]>,
    /// Those that have their address in the block come first.
    buffers: SmallVec<[Binding; 4]>,
    allocations: Vec<Allocation>,
    local_sizes: Vec<u64>,
}

/// A buffer that a kernel is given.
#[derive(Clone)]
#[non_exhaustive]
pub struct Binding {
    /// The part that the kernel uses.
    pub region: Region,
    /// Whether the kernel may write to it.
    pub is_written: bool,
}

/// Told how long a launch took on its device. It must not wait for the queue.
pub type TimeListener = dyn Fn(Duration) + Send + Sync;

impl Arguments {
    /// A block that starts with these bytes.
    #[inline]
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        Self {
            bytes: SmallVec::from_slice(bytes.as_ref()),
            ..Self::default()
        }
    }

    /// A block of 8-byte parameters, as foreign images take.
    pub fn from_words(words: &[u64]) -> Self {
        let mut arguments = Self::default();
        for word in words {
            arguments.bytes.extend_from_slice(&word.to_ne_bytes());
        }
        arguments
    }

    /// The block, without the addresses of its buffers.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Puts the device address of `region` at `offset` in the block, and brings it to the device.
    #[inline]
    pub fn bind(&mut self, offset: u32, region: Region, is_written: bool) {
        let binding = Binding { region, is_written };
        self.buffers.insert(self.pointer_offsets.len(), binding);
        self.pointer_offsets.push(offset);
    }

    /// Brings a region to the device, for a kernel that has its address by other means.
    pub fn reach(&mut self, region: Region, is_written: bool) {
        self.buffers.push(Binding { region, is_written });
    }

    /// The regions that [`Self::reach`] has added.
    pub fn reached(&self) -> &[Binding] {
        &self.buffers[self.pointer_offsets.len()..]
    }

    /// Puts the place of a local argument at `offset` in the block. They are set in their order.
    #[inline]
    pub fn set_local(&mut self, offset: u32, place: u64, size: u64) {
        self.bytes[offset as usize..][..POINTER_BYTES].copy_from_slice(&place.to_ne_bytes());
        if gantry_findings::is_on() {
            self.local_sizes.push(size);
        }
    }

    /// The sizes of the local arguments, which only `gantry sanitize` keeps.
    pub fn local_sizes(&self) -> &[u64] {
        &self.local_sizes
    }

    /// Lengthens the block with zeros.
    pub fn grow_to(&mut self, size: usize) {
        self.bytes.resize(size.max(self.bytes.len()), 0);
    }

    /// Keeps an allocation that the kernel reaches, until the launch has ended.
    pub fn keep(&mut self, allocation: Allocation) {
        self.allocations.push(allocation);
    }

    /// The block. It holds the addresses of its buffers once the launch has been prepared.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each buffer, with the offset of its address in the block.
    pub fn bindings(&self) -> impl Iterator<Item = (u32, &Binding)> + Clone {
        self.pointer_offsets.iter().copied().zip(&self.buffers)
    }
}

/// One launch of a kernel.
#[derive(Clone)]
#[non_exhaustive]
pub struct Launch {
    /// What runs.
    pub kernel: Kernel,
    /// On which work-items.
    pub grid: Grid,
    /// With which arguments.
    pub arguments: Arguments,
    /// Local memory for each group, beyond what the kernel declares.
    pub dynamic_local_bytes: u64,
    /// Lets the thread that is about to wait for a host function run it.
    pub is_for_any_thread: bool,
    /// A buffer that the kernel writes to, and whose address it finds in its `GantryGrid`.
    pub context_buffer: Option<Buffer>,
    /// Called if the launch is part of a queue's command, and that succeeds. The device needs
    /// `GANTRY_CAN_TIME_LAUNCHES`.
    pub on_timed: Option<Arc<TimeListener>>,
    /// What a trace says of it, in place of its grid.
    pub description: Option<Box<str>>,
}

impl Launch {
    /// A launch with no dynamic local memory.
    #[inline]
    pub fn new(kernel: Kernel, grid: Grid, arguments: Arguments) -> Self {
        Self {
            kernel,
            grid,
            arguments,
            dynamic_local_bytes: 0,
            is_for_any_thread: false,
            context_buffer: None,
            on_timed: None,
            description: None,
        }
    }

    /// Checks the launch against the device, and puts its buffers' addresses into the argument block.
    /// A queue does this itself.
    pub fn prepare(&mut self, device: Device) -> Result<()> {
        let name = self.kernel.name();
        let refuse = |kind, rule: String| Error::new(kind, format!("kernel {name} {rule}"));
        if self.kernel.device() != device {
            let rule = format!("is loaded on {}, not on {device}", self.kernel.device());
            return Err(refuse(ErrorKind::InvalidArgument, rule));
        }
        (self.kernel.limits()).check(device, name, &self.grid, self.dynamic_local_bytes)?;

        let arguments = &mut self.arguments;
        for (offset, used) in arguments.pointer_offsets.iter().zip(&arguments.buffers) {
            let start = *offset as usize;
            let Some(slot) = arguments.bytes.get_mut(start..start + POINTER_BYTES) else {
                let rule = format!("has a buffer at offset {start}, beyond its arguments");
                return Err(refuse(ErrorKind::InvalidArgument, rule));
            };
            slot.copy_from_slice(&used.region.address_on(device)?.to_ne_bytes());
        }
        for reached in arguments.reached() {
            reached.region.address_on(device)?;
        }
        if let Some(buffer) = &self.context_buffer {
            buffer.address_on(device)?;
        }
        Ok(())
    }

    pub(super) fn for_each_need(&self, mut visit: impl FnMut(&Buffer, Need)) {
        let mut read = |buffer, range| {
            visit(
                buffer,
                Need {
                    range,
                    is_read: true,
                },
            )
        };
        if !self.is_empty() {
            for Binding { region, .. } in &self.arguments.buffers {
                read(&region.buffer, region.range());
            }
            self.context_buffer
                .iter()
                .for_each(|buffer| read(buffer, 0..buffer.size()));
        }
    }

    /// Shows `visit` each range that the kernel may write.
    #[inline]
    pub(super) fn for_each_write(&self, mut visit: impl FnMut(&Buffer, Range<u64>)) {
        for used in self.arguments.buffers.iter().filter(|used| used.is_written) {
            visit(&used.region.buffer, used.region.range());
        }
        if let Some(buffer) = &self.context_buffer {
            visit(buffer, 0..buffer.size());
        }
    }

    /// Whether it has no work-items. A plugin is never given such a launch.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.grid.size.contains(&0)
    }

    #[inline]
    pub(super) fn raw_grid(&self, device: Device) -> Result<GantryGrid> {
        let mut grid = self.grid.to_raw();
        if let Some(buffer) = &self.context_buffer {
            grid.printf_buffer = buffer.address_on(device)?;
        }
        Ok(grid)
    }

    /// The prepared launch as a plugin is told it. That points into `self` and at `grid`.
    #[inline]
    pub(super) fn raw(&self, grid: &GantryGrid) -> GantryLaunch {
        let arguments = &self.arguments;
        GantryLaunch {
            kernel: self.kernel.handle().0,
            grid,
            arguments: arguments.bytes.as_ptr(),
            arguments_size: arguments.bytes.len(),
            pointer_offsets: arguments.pointer_offsets.as_ptr(),
            pointer_count: arguments.pointer_offsets.len(),
            dynamic_local_bytes: self.dynamic_local_bytes,
            flags: flag_if(self.on_timed.is_some(), GANTRY_LAUNCH_TIMED)
                | flag_if(self.kernel.may_wait(), GANTRY_LAUNCH_MAY_WAIT)
                | flag_if(self.is_for_any_thread, GANTRY_LAUNCH_ON_ANY_THREAD),
            ..GantryLaunch::empty()
        }
    }

    pub(super) fn submit(&self, stream: &Stream, is_independent: bool) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let device = stream.device();
        let grid = self.raw_grid(device)?;
        let mut raw = self.raw(&grid);
        raw.flags |= flag_if(is_independent, GANTRY_LAUNCH_INDEPENDENT);
        let activity = Activity::Launch {
            kernel: self.kernel.name(),
            is_timed: self.on_timed.is_some(),
            detail: match &self.description {
                Some(description) => description,
                None => &self.grid,
            },
        };
        // SAFETY: `prepare` has checked the launch, and the command keeps all that it names.
        let run = |queue| unsafe { required(device.hooks().run)(queue, &raw) };
        memory::retry_without_spare(device, || stream.add(activity, run))?;
        self.for_each_write(|buffer, range| buffer.mark_written(device, range));
        Ok(())
    }
}
