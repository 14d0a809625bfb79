//! Fast copies between ordinary host memory and a device with a DMA engine.
//!
//! An engine reaches only pinned memory, and one thread cannot fill that as fast as the engine
//! empties it. So the caller keeps the engine busy on half of a ring of slots, while copy
//! workers fill or empty the other half. Only the caller ever enters the driver.

mod task;
#[cfg(test)]
mod tests;
mod workers;

use std::sync::{Arc, Mutex};

use crate::{Result, lock};
use task::Task;
use workers::Workers;

/// The number of slots in a channel.
pub const SLOTS: usize = 8;
/// The size of each slot.
pub const SLOT_BYTES: usize = 2 << 20;
/// Smaller copies are not worth staging.
pub const MIN_STAGED_BYTES: u64 = 2 << 20;
/// How many slots the engine is given at a time.
const IN_FLIGHT: usize = SLOTS / 2;

/// [`SLOTS`] pinned slots, and an engine that moves them.
pub trait Channel: Send + 'static {
    /// The [`SLOT_BYTES`] of a slot, which stay in place.
    fn slot(&mut self, slot: usize) -> &mut [u8];
    /// Starts moving the first `size` bytes of a slot to or from a device address.
    fn start(&mut self, slot: usize, direction: Direction, address: u64, size: usize)
    -> Result<()>;
    /// Waits until the last move of a slot, if any, has ended.
    fn finish(&mut self, slot: usize) -> Result<()>;
}

/// Which way a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// The threads and channels of one device. Both are made when a copy first needs them.
pub struct Stager<C> {
    open_channel: Box<dyn Fn() -> Result<C> + Send + Sync>,
    spare_channels: Mutex<Vec<C>>,
    workers: Workers,
}

impl<C: Channel> Stager<C> {
    /// A stager that gets its channels from `open_channel`.
    pub fn new(open_channel: impl Fn() -> Result<C> + Send + Sync + 'static) -> Self {
        Self {
            open_channel: Box::new(open_channel),
            spare_channels: Mutex::default(),
            workers: Workers::new(),
        }
    }

    /// Copies `size` bytes, and returns once they have arrived or nothing touches them any more.
    ///
    /// # Safety
    ///
    /// Both ranges are valid for the copy.
    pub unsafe fn copy(
        &self,
        direction: Direction,
        host: *mut u8,
        device: u64,
        size: usize,
    ) -> Result<()> {
        let spare = lock(&self.spare_channels).pop();
        let mut channel = spare.map_or_else(&self.open_channel, Ok)?;
        let slots = std::array::from_fn(|slot| channel.slot(slot).as_mut_ptr());
        // SAFETY: the caller vouches for the host's range, and the transfer ends the task before
        // the channel is used again.
        let task = Arc::new(unsafe { Task::new(direction, host, size, slots) });
        let mut transfer = Transfer {
            channel: &mut channel,
            workers: &self.workers,
            task,
            device,
        };
        let outcome = match direction {
            Direction::ToDevice => transfer.write(),
            Direction::ToHost => transfer.read(),
        };
        drop(transfer);
        // Even after a failure, since the caller may then free either side.
        (0..SLOTS).try_for_each(|slot| channel.finish(slot))?;
        lock(&self.spare_channels).push(channel);
        outcome
    }
}

/// The caller's side of one copy. Piece `n` goes through slot `n % SLOTS`.
struct Transfer<'a, C> {
    channel: &'a mut C,
    workers: &'a Workers,
    task: Arc<Task>,
    device: u64,
}

impl<C: Channel> Transfer<'_, C> {
    fn write(&mut self) -> Result<()> {
        self.task.open_pieces(SLOTS);
        self.workers.assign(&self.task);
        for piece in 0..self.task.pieces() {
            self.task.work_until_copied(piece);
            self.start(piece)?;
            if let Some(sent) = piece.checked_sub(IN_FLIGHT) {
                self.channel.finish(sent % SLOTS)?;
                self.task.open_pieces(sent + 1 + SLOTS);
            }
        }
        Ok(())
    }

    fn read(&mut self) -> Result<()> {
        let pieces = self.task.pieces();
        (0..IN_FLIGHT.min(pieces)).try_for_each(|piece| self.start(piece))?;
        self.workers.assign(&self.task);
        for piece in 0..pieces {
            self.channel.finish(piece % SLOTS)?;
            self.task.open_pieces(piece + 1);
            let next = piece + IN_FLIGHT;
            if next < pieces {
                if let Some(slots_last_user) = next.checked_sub(SLOTS) {
                    self.task.work_until_copied(slots_last_user);
                }
                self.start(next)?;
            }
        }
        (0..pieces).for_each(|piece| self.task.work_until_copied(piece));
        Ok(())
    }

    fn start(&mut self, piece: usize) -> Result<()> {
        let bytes = self.task.bytes_of(piece);
        let address = self.device + bytes.start as u64;
        (self.channel).start(piece % SLOTS, self.task.direction, address, bytes.len())
    }
}

impl<C> Drop for Transfer<'_, C> {
    fn drop(&mut self) {
        self.task.end();
    }
}
