//! Copies and fills. Each has ended when its function returns.

use std::ptr::null;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gantry_sdk::abi::*;
use gantry_sdk::staging::{Channel, Direction, SLOT_BYTES, SLOTS, Stager};
use gantry_sdk::{Fill, Result, lock, native};

use crate::api::Handle;
use crate::context::Context;
use crate::driver::call;
use crate::engine::Engine;
use crate::teardown;

/// A fill starts with this much from the host. It is a multiple of every pattern's size.
const FILL_SEED_BYTES: u64 = 4096;
/// The most that one command copies. The driver's own kernels count bytes in 32 bits.
const MAX_COMMAND_BYTES: u64 = 1 << 30;
/// The most commands in one batch, which bounds the memory of its list.
const MAX_COMMANDS: usize = 1024;

pub(crate) enum Transfers {
    /// An integrated GPU's memory is the host's.
    ByProcessor,
    ByEngine(Box<CopyEngine>),
}

impl Transfers {
    pub(crate) fn new(context: Context) -> Result<Self> {
        let gpu = context.gpu;
        if gpu.is_integrated() {
            return Ok(Self::ByProcessor);
        }
        let engine = Engine::new(context, gpu.copy_group.unwrap_or(gpu.compute_group))?;
        let copier = Copier { context, engine };
        let for_channels = copier.clone();
        Ok(Self::ByEngine(Box::new(CopyEngine {
            copier,
            stager: Stager::new(move || PinnedChannel::open(&for_channels, SLOTS)),
            spare_slots: Mutex::default(),
        })))
    }

    /// # Safety
    ///
    /// Both sides are valid, and nothing else uses them.
    pub(crate) unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::ByProcessor => {
                    teardown::unless_begun(|| native::copy_rows(copy, 0..copy.total_bytes()))
                }
                Self::ByEngine(engine) => engine.copy(copy),
            }
        }
    }

    /// # Safety
    ///
    /// The range is valid, and nothing else uses it.
    pub(crate) unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::ByProcessor => teardown::unless_begun(|| native::fill(fill)),
                Self::ByEngine(engine) => engine.fill(fill),
            }
        }
    }
}

/// One stretch of bytes to copy.
#[derive(Clone, Copy)]
struct Stretch {
    to: u64,
    from: u64,
    bytes: u64,
}

/// Copies between memory that the driver knows.
#[derive(Clone)]
struct Copier {
    context: Context,
    engine: Arc<Engine>,
}

impl Copier {
    /// Starts a batch of copies that do not depend on each other, and returns its serial number.
    ///
    /// # Safety
    ///
    /// Both sides of each stay valid until the batch has ended.
    unsafe fn start(&self, stretches: &[Stretch]) -> Result<u64> {
        let append = &self.context.loader.append_copy;
        self.engine.submit(false, |batch| {
            for Stretch { to, from, bytes } in stretches {
                for done in (0..*bytes).step_by(MAX_COMMAND_BYTES as usize) {
                    let (to, from, bytes) =
                        (to + done, from + done, MAX_COMMAND_BYTES.min(bytes - done));
                    // SAFETY: the caller's promise, and the list is open.
                    unsafe { call!(append, batch.list, to, from, bytes, Handle::NONE, 0, null()) }?;
                }
            }
            Ok(())
        })
    }

    fn finish(&self, serial: u64) -> Result<()> {
        self.engine.wait(serial, Duration::MAX).map(drop)
    }

    /// # Safety
    ///
    /// Both sides of each are valid.
    unsafe fn copy(&self, stretches: &[Stretch]) -> Result<()> {
        // SAFETY: the caller's promise lasts until this returns.
        self.finish(unsafe { self.start(stretches) }?)
    }
}

/// A discrete GPU's copies. The driver could take ordinary memory too, but would pin it for each
/// copy. So that goes through slots of pinned memory.
pub(crate) struct CopyEngine {
    copier: Copier,
    stager: Stager<PinnedChannel>,
    /// Channels of one slot, for small copies.
    spare_slots: Mutex<Vec<PinnedChannel>>,
}

impl CopyEngine {
    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        let is_in_reach =
            copy.direction == GANTRY_COPY_ON_DEVICE || copy.flags & GANTRY_COPY_PINNED != 0;
        let direction = if copy.direction == GANTRY_COPY_TO_DEVICE {
            Direction::ToDevice
        } else {
            Direction::ToHost
        };
        let rows_in_a_slot = (SLOT_BYTES as u64 / copy.row_bytes) as usize;
        let rows_at_once = if is_in_reach {
            MAX_COMMANDS
        } else {
            rows_in_a_slot.clamp(1, MAX_COMMANDS)
        };
        let mut rows = (0..copy.rows * copy.slices).map(|row| Stretch {
            to: copy.row_address(copy.destination, row),
            from: copy.row_address(copy.source, row),
            bytes: copy.row_bytes,
        });
        loop {
            let some: Vec<Stretch> = rows.by_ref().take(rows_at_once).collect();
            // SAFETY: the caller of `Transfers::copy` vouches for the rows.
            unsafe {
                match some[..] {
                    [] => return Ok(()),
                    _ if is_in_reach => self.copier.copy(&some)?,
                    [row] if rows_in_a_slot == 0 => self.stage_large(direction, row)?,
                    _ => self.stage_small(direction, &some)?,
                }
            }
        }
    }

    unsafe fn stage_large(&self, direction: Direction, stretch: Stretch) -> Result<()> {
        let (host, device) = match direction {
            Direction::ToDevice => (stretch.from, stretch.to),
            Direction::ToHost => (stretch.to, stretch.from),
        };
        // SAFETY: the caller vouches for both sides.
        unsafe { (self.stager).copy(direction, host as *mut u8, device, stretch.bytes as usize) }
    }

    /// The stretches have one size, and together fit in a slot.
    unsafe fn stage_small(&self, direction: Direction, stretches: &[Stretch]) -> Result<()> {
        let spare = lock(&self.spare_slots).pop();
        let channel = spare.map_or_else(|| PinnedChannel::open(&self.copier, 1), Ok)?;
        let halves = (0..).zip(stretches).map(|(index, &whole)| {
            let place = channel.address(0) + index * whole.bytes;
            (
                Stretch { to: place, ..whole },
                Stretch {
                    from: place,
                    ..whole
                },
            )
        });
        let (inward, outward): (Vec<_>, Vec<_>) = halves.unzip();
        // SAFETY: the caller vouches for the stretches, and the slot is this thread's.
        let outcome = unsafe {
            match direction {
                Direction::ToDevice => {
                    copy_on_host(&inward).and_then(|()| self.copier.copy(&outward))
                }
                Direction::ToHost => self
                    .copier
                    .copy(&inward)
                    .and_then(|()| copy_on_host(&outward)),
            }
        };
        lock(&self.spare_slots).push(channel);
        outcome
    }

    /// Doubles the filled part until it is all. A copy engine's own fill takes only short patterns.
    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        let mut done = fill.size.min(FILL_SEED_BYTES);
        let seed = fill.pattern.repeat(done as usize / fill.pattern.len());
        let start = fill.address;
        // SAFETY: the caller of `Transfers::fill` vouches for the range, and the seed outlives its copy.
        unsafe {
            let first = Stretch {
                to: start,
                from: seed.as_ptr() as u64,
                bytes: done,
            };
            self.stage_small(Direction::ToDevice, &[first])?;
            let mut last = 0;
            while done < fill.size {
                let bytes = done.min(fill.size - done);
                let started = self.copier.start(&[Stretch {
                    to: start + done,
                    from: start,
                    bytes,
                }]);
                // The host may free the range after a failure.
                last = started.inspect_err(|_| drop(self.copier.finish(last)))?;
                done += bytes;
            }
            self.copier.finish(last)
        }
    }
}

/// # Safety
///
/// Both sides of each stretch are valid host memory.
unsafe fn copy_on_host(stretches: &[Stretch]) -> Result<()> {
    teardown::unless_begun(|| {
        for &Stretch { to, from, bytes } in stretches {
            // SAFETY: the caller's promise.
            unsafe { (to as *mut u8).copy_from_nonoverlapping(from as *const u8, bytes as usize) };
        }
    })
}

/// Its memory is never freed: a channel lasts as long as its device.
struct PinnedChannel {
    copier: Copier,
    slots: u64,
    /// The batch that has last moved each slot.
    moves: Vec<u64>,
}

impl PinnedChannel {
    fn open(copier: &Copier, slots: usize) -> Result<Self> {
        Ok(Self {
            copier: copier.clone(),
            slots: copier
                .context
                .allocate_on_host((slots * SLOT_BYTES) as u64)?,
            moves: vec![0; slots],
        })
    }

    fn address(&self, slot: usize) -> u64 {
        self.slots + (slot * SLOT_BYTES) as u64
    }
}

impl Channel for PinnedChannel {
    fn slot(&mut self, slot: usize) -> &mut [u8] {
        // SAFETY: the slot is host memory that only this channel owns.
        unsafe { std::slice::from_raw_parts_mut(self.address(slot) as *mut u8, SLOT_BYTES) }
    }

    fn start(
        &mut self,
        slot: usize,
        direction: Direction,
        address: u64,
        size: usize,
    ) -> Result<()> {
        let (to, from) = match direction {
            Direction::ToDevice => (address, self.address(slot)),
            Direction::ToHost => (self.address(slot), address),
        };
        let bytes = size as u64;
        // SAFETY: the slot stays, and the stager's caller vouches for the address until `finish`.
        self.moves[slot] = unsafe { self.copier.start(&[Stretch { to, from, bytes }]) }?;
        Ok(())
    }

    fn finish(&mut self, slot: usize) -> Result<()> {
        self.copier.finish(self.moves[slot])
    }
}
