//! Kernel launches.

use gantry_abi::{GANTRY_LAUNCH_MAY_WAIT, GANTRY_LAUNCH_TIMED, GantryLaunch, Growable};
use gantry_compiler::KernelInfo;
use smallvec::SmallVec;

use super::flag_if;
use crate::device::Activity;
use crate::device::stream::Stream;
use crate::plugin::required;
use crate::program::{Choice, Trial, Tuner};
use crate::{Buffer, Device, Error, ErrorKind, Grid, Kernel, Region, Result, memory};

const POINTER_BYTES: usize = 8;

/// A kernel's argument block, and the buffers whose addresses belong in it.
#[derive(Clone, Default)]
pub struct Arguments {
    bytes: SmallVec<[u8; 64]>,
    /// Where in the block each of `buffers` has its address.
    pointer_offsets: SmallVec<[u32; 4]>,
    buffers: SmallVec<[BufferUse; 4]>,
}

#[derive(Clone)]
struct BufferUse {
    region: Region,
    is_written: bool,
}

impl Arguments {
    /// A block that starts with these bytes.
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
    pub fn bind(&mut self, offset: u32, region: Region, is_written: bool) {
        self.pointer_offsets.push(offset);
        self.buffers.push(BufferUse { region, is_written });
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether, in a prepared launch, each of the kernel's pointers is null or bound, and no buffer
    /// that it may write shares memory with another argument.
    pub(crate) fn are_separate(&self, kernel: &KernelInfo) -> bool {
        let address = |offset: u32| {
            let bytes = self.bytes.get(offset as usize..)?.first_chunk()?;
            Some(u64::from_ne_bytes(*bytes))
        };
        // Programs reach beyond a sub-buffer into its neighbours, so the whole buffer counts.
        let extent = |index: usize| {
            let region = &self.buffers[index].region;
            let start = address(self.pointer_offsets[index]).unwrap_or(0);
            let start = start.wrapping_sub(region.offset);
            start..start.saturating_add(region.buffer.size())
        };
        let is_written = |index: usize| {
            let mut arguments = kernel.arguments.iter();
            arguments.any(|each| each.offset == self.pointer_offsets[index] && each.may_write)
        };
        let collide = |first: usize, second: usize| {
            (is_written(first) || is_written(second))
                && extent(first).start < extent(second).end
                && extent(second).start < extent(first).end
        };
        let is_known =
            |offset| self.pointer_offsets.contains(&offset) || address(offset) == Some(0);
        kernel.pointer_offsets().all(is_known)
            && !(0..self.buffers.len()).any(|first| (0..first).any(|second| collide(first, second)))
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
    /// Where the kernel records what it prints.
    pub printf_buffer: Option<Buffer>,
    choice: Option<Box<Choice>>,
}

impl Launch {
    /// A launch with no dynamic local memory and no printf buffer.
    pub fn new(kernel: Kernel, grid: Grid, arguments: Arguments) -> Self {
        Self {
            kernel,
            grid,
            arguments,
            dynamic_local_bytes: 0,
            printf_buffer: None,
            choice: None,
        }
    }

    pub(super) fn prepare(&mut self, device: Device) -> Result<()> {
        let name = self.kernel.name();
        let refuse = |kind, rule: String| Error::new(kind, format!("kernel {name} {rule}"));
        if self.kernel.device() != device {
            let rule = format!("is loaded on {}, not on {device}", self.kernel.device());
            return Err(refuse(ErrorKind::InvalidArgument, rule));
        }
        self.grid.check(&self.kernel)?;
        let declared = self.kernel.limits().static_local_bytes;
        let local = self.dynamic_local_bytes.saturating_add(declared);
        let limit = device.info().local_memory_bytes;
        if local > limit {
            let rule = format!("needs {local} bytes of local memory, and {device} has {limit}");
            return Err(refuse(ErrorKind::OverLimit, rule));
        }

        let arguments = &mut self.arguments;
        for (offset, used) in arguments.pointer_offsets.iter().zip(&arguments.buffers) {
            let start = *offset as usize;
            let Some(slot) = arguments.bytes.get_mut(start..start + POINTER_BYTES) else {
                let rule = format!("has a buffer at offset {start}, beyond its arguments");
                return Err(refuse(ErrorKind::InvalidArgument, rule));
            };
            slot.copy_from_slice(&used.region.address_on(device)?.to_ne_bytes());
        }
        if let Some(buffer) = &self.printf_buffer {
            buffer.address_on(device)?;
        }
        Ok(())
    }

    /// Lets a specialisation take the place of a prepared launch. Any [`Self::trial`] must be reported.
    pub(crate) fn tune(&mut self) {
        self.choice = Tuner::choose(&self.kernel, &self.grid, &self.arguments).map(Box::new);
    }

    pub(crate) fn trial(&self) -> Option<&Trial> {
        self.choice.as_ref()?.trial.as_ref()
    }

    pub(super) fn submit(&self, stream: &Stream) -> Result<()> {
        if self.grid.size.contains(&0) {
            return Ok(());
        }
        let (device, arguments) = (stream.device(), &self.arguments);
        for used in &arguments.buffers {
            used.region.buffer.fetch(device, used.region.range())?;
        }
        let (kernel, mut grid) = match &self.choice {
            Some(choice) => (&choice.kernel, choice.grid.to_raw()),
            None => (&self.kernel, self.grid.to_raw()),
        };
        if let Some(buffer) = &self.printf_buffer {
            buffer.fetch(device, 0..buffer.size())?;
            grid.printf_buffer = buffer.address_on(device)?;
        }
        let is_timed = self.trial().is_some();
        let raw = GantryLaunch {
            kernel: kernel.handle().0,
            grid: &grid,
            arguments: arguments.bytes.as_ptr(),
            arguments_size: arguments.bytes.len(),
            pointer_offsets: arguments.pointer_offsets.as_ptr(),
            pointer_count: arguments.pointer_offsets.len(),
            dynamic_local_bytes: self.dynamic_local_bytes,
            flags: flag_if(is_timed, GANTRY_LAUNCH_TIMED)
                | flag_if(kernel.may_wait(), GANTRY_LAUNCH_MAY_WAIT),
            ..GantryLaunch::empty()
        };
        let activity = Activity::Launch {
            kernel: kernel.name(),
            is_timed,
        };
        // SAFETY: `prepare` has checked the launch, and the command keeps all that it names.
        let run = |queue| unsafe { required(device.hooks().run)(queue, &raw) };
        memory::retry_without_spare(device, || stream.add(activity, run))?;

        for used in arguments.buffers.iter().filter(|used| used.is_written) {
            used.region.buffer.mark_written(device, used.region.range());
        }
        if let Some(buffer) = &self.printf_buffer {
            buffer.mark_written(device, 0..buffer.size());
        }
        Ok(())
    }
}
