//! Copies. The GPU reaches only pinned memory, so ordinary memory goes through slots of that.

use std::sync::Mutex;

use gantry_sdk::abi::GANTRY_MEMORY_SHARED;
use gantry_sdk::staging::{Channel, Direction, MIN_STAGED_BYTES, SLOT_BYTES, SLOTS, Stager};
use gantry_sdk::{Result, lock};
use hsa_sys::*;

use crate::context::Context;
use crate::signal::Signal;

/// Starts a copy that waits for `before` and drops `done`. Each side is an address and its owner.
///
/// # Safety
///
/// The GPU can reach both ranges. They and the signals are kept until the copy has completed.
pub(crate) unsafe fn start(
    context: &Context,
    (to, to_agent): (u64, hsa_agent_t),
    (from, from_agent): (u64, hsa_agent_t),
    size: usize,
    before: Option<&Signal>,
    done: &Signal,
) -> Result<()> {
    let count = u32::from(before.is_some());
    let before = before.map_or(std::ptr::null(), |signal| &raw const signal.handle);
    // SAFETY: the caller's promise.
    context.driver.call(|hsa| unsafe {
        hsa.hsa_amd_memory_async_copy(
            to as _,
            to_agent,
            from as _,
            from_agent,
            size,
            count,
            before,
            done.handle,
        )
    })
}

/// Moves ordinary memory: small amounts on the caller's thread, and large ones on several.
pub(crate) struct Staging {
    context: &'static Context,
    stager: Stager<PinnedChannel>,
    spare_channels: Mutex<Vec<PinnedChannel>>,
}

impl Staging {
    pub(crate) fn new(context: &'static Context) -> Self {
        Self {
            context,
            stager: Stager::new(move || PinnedChannel::open(context, SLOTS)),
            spare_channels: Mutex::default(),
        }
    }

    /// Returns once the bytes have arrived.
    ///
    /// # Safety
    ///
    /// Both ranges are valid for the copy.
    pub(crate) unsafe fn copy(
        &self,
        direction: Direction,
        host: *mut u8,
        device: u64,
        size: usize,
    ) -> Result<()> {
        if size as u64 >= MIN_STAGED_BYTES {
            // SAFETY: the caller's promise.
            return unsafe { self.stager.copy(direction, host, device, size) };
        }
        let spare = lock(&self.spare_channels).pop();
        let mut channel = spare.map_or_else(|| PinnedChannel::open(self.context, 1), Ok)?;
        let slot = channel.slot(0)[..size].as_mut_ptr();
        if direction == Direction::ToDevice {
            // SAFETY: the caller's promise, and the slot is idle.
            unsafe { slot.copy_from_nonoverlapping(host, size) };
        }
        let outcome = (channel.start(0, direction, device, size)).and_then(|()| channel.finish(0));
        if direction == Direction::ToHost && outcome.is_ok() {
            // SAFETY: as above.
            unsafe { slot.copy_to_nonoverlapping(host, size) };
        }
        lock(&self.spare_channels).push(channel);
        outcome
    }
}

/// Its memory is never freed: a channel lasts as long as its device.
struct PinnedChannel {
    context: &'static Context,
    slots: u64,
    moves: Vec<Option<Signal>>,
}

impl PinnedChannel {
    fn open(context: &'static Context, slots: usize) -> Result<Self> {
        Ok(Self {
            context,
            slots: context
                .memory
                .allocate(GANTRY_MEMORY_SHARED, (slots * SLOT_BYTES) as u64)?,
            moves: (0..slots).map(|_| None).collect(),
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
        let (host, device) = (
            (self.address(slot), self.context.gpu.pools.cpu),
            (address, self.context.gpu.agent),
        );
        let (to, from) = match direction {
            Direction::ToDevice => (device, host),
            Direction::ToHost => (host, device),
        };
        let done = Signal::interrupting(self.context)?;
        // SAFETY: the GPU may reach the slot, the caller vouches for the address, and the signal
        // is kept until `finish` has seen it drop.
        unsafe { start(self.context, to, from, size, None, &done) }?;
        self.moves[slot] = Some(done);
        Ok(())
    }

    fn finish(&mut self, slot: usize) -> Result<()> {
        self.moves[slot].as_ref().map_or(Ok(()), Signal::wait)?;
        self.moves[slot] = None;
        Ok(())
    }
}
