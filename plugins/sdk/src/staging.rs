//! Fast copies between ordinary host memory and a device with a DMA engine.
//!
//! An engine reaches only pinned memory, and one thread cannot fill that as fast as the engine
//! empties it. So several threads each feed a channel of their own, and fill one slot while the
//! engine moves the other.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};

use crate::{Error, Result, lock, os};

/// The size of each of a channel's two slots.
pub const SLOT_BYTES: usize = 1 << 20;
/// Smaller copies are not worth staging.
pub const MIN_STAGED_BYTES: u64 = 2 * SLOT_BYTES as u64;
/// More threads than this only compete for memory bandwidth.
const MAX_THREADS: usize = 12;

/// Two pinned slots, numbered 0 and 1, and an engine that moves them.
pub trait Channel: Send + 'static {
    /// The [`SLOT_BYTES`] of a slot.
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

struct Task {
    direction: Direction,
    host: usize,
    device: u64,
    size: usize,
    next_offset: AtomicUsize,
}

type Assignment = (Arc<Task>, Sender<Result<()>>);

/// The threads and channels of one device. Both are made when a copy first needs them.
pub struct Stager<C> {
    open_channel: Box<dyn Fn() -> Result<C> + Send + Sync>,
    max_threads: usize,
    workers: Mutex<Vec<Sender<Assignment>>>,
}

impl<C: Channel> Stager<C> {
    /// A stager that gets its channels from `open_channel`.
    pub fn new(open_channel: impl Fn() -> Result<C> + Send + Sync + 'static) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            open_channel: Box::new(open_channel),
            max_threads: cores.min(MAX_THREADS),
            workers: Mutex::default(),
        }
    }

    /// Copies `size` bytes, and returns once they have arrived or no thread touches them any more.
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
        let task = Arc::new(Task {
            direction,
            host: host as usize,
            device,
            size,
            next_offset: AtomicUsize::new(0),
        });
        let (report, reports) = channel();
        for worker in self.workers(size.div_ceil(SLOT_BYTES))? {
            // A worker never ends, so this cannot fail.
            let _ = worker.send((Arc::clone(&task), report.clone()));
        }
        drop(report);
        let outcomes: Vec<Result<()>> = reports.iter().collect();
        outcomes.into_iter().collect()
    }

    /// Up to `wanted` workers, and at least one.
    fn workers(&self, wanted: usize) -> Result<Vec<Sender<Assignment>>> {
        let mut workers = lock(&self.workers);
        while workers.len() < wanted.min(self.max_threads) {
            match self.start_worker() {
                Ok(worker) => workers.push(worker),
                Err(error) if workers.is_empty() => return Err(error),
                Err(_) => break,
            }
        }
        Ok(workers.iter().take(wanted).cloned().collect())
    }

    fn start_worker(&self) -> Result<Sender<Assignment>> {
        let mut own = (self.open_channel)()?;
        let (assign, assignments) = channel::<Assignment>();
        let serve = move || {
            for (task, report) in assignments {
                let outcome = catch_unwind(AssertUnwindSafe(|| task.work(&mut own)));
                let panicked = |_| Err(Error::hung("a copying thread panicked"));
                let _ = report.send(outcome.unwrap_or_else(panicked));
            }
        };
        os::spawn("gantry-copy", serve).map_err(Error::failed)?;
        Ok(assign)
    }
}

impl Task {
    /// The offset and size of a piece that no other thread has.
    fn claim(&self) -> Option<(usize, usize)> {
        let offset = self.next_offset.fetch_add(SLOT_BYTES, Ordering::Relaxed);
        (offset < self.size).then(|| (offset, SLOT_BYTES.min(self.size - offset)))
    }

    /// Leaves the channel idle even after a failure, since the caller may then free either side.
    fn work(&self, channel: &mut impl Channel) -> Result<()> {
        let outcome = self.move_pieces(channel);
        if outcome.is_err() {
            channel.finish(0)?;
            channel.finish(1)?;
        }
        outcome
    }

    fn move_pieces(&self, channel: &mut impl Channel) -> Result<()> {
        let mut moving = [None; 2];
        for slot in [0, 1].into_iter().cycle() {
            if let Some((offset, size)) = moving[slot].take() {
                channel.finish(slot)?;
                if self.direction == Direction::ToHost {
                    let arrived = channel.slot(slot)[..size].as_ptr();
                    // SAFETY: the caller of `copy` vouched for the range, and the piece is ours.
                    unsafe {
                        arrived.copy_to_nonoverlapping((self.host + offset) as *mut u8, size)
                    };
                }
            }
            moving[slot] = self.claim();
            if let Some((offset, size)) = moving[slot] {
                if self.direction == Direction::ToDevice {
                    let leaving = channel.slot(slot)[..size].as_mut_ptr();
                    // SAFETY: as above.
                    unsafe {
                        leaving.copy_from_nonoverlapping((self.host + offset) as *const u8, size)
                    };
                }
                channel.start(slot, self.direction, self.device + offset as u64, size)?;
            } else if moving == [None; 2] {
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// That of the second piece of a copy to address 1.
    const REFUSED_ADDRESS: u64 = 1 + SLOT_BYTES as u64;

    /// Moves a slot only when it is waited for, so that a missing wait loses data.
    struct LazyChannel {
        device: Arc<Mutex<Vec<u8>>>,
        slots: [Vec<u8>; 2],
        started: [Option<(Direction, usize, usize)>; 2],
    }

    impl LazyChannel {
        fn new(device: &Arc<Mutex<Vec<u8>>>) -> Self {
            Self {
                device: Arc::clone(device),
                slots: [vec![0; SLOT_BYTES], vec![0; SLOT_BYTES]],
                started: [None; 2],
            }
        }
    }

    impl Channel for LazyChannel {
        fn slot(&mut self, slot: usize) -> &mut [u8] {
            &mut self.slots[slot]
        }

        fn start(
            &mut self,
            slot: usize,
            direction: Direction,
            address: u64,
            size: usize,
        ) -> Result<()> {
            if address == REFUSED_ADDRESS {
                return Err(Error::failed("refused"));
            }
            let earlier = self.started[slot].replace((direction, address as usize, size));
            assert_eq!(earlier, None);
            Ok(())
        }

        fn finish(&mut self, slot: usize) -> Result<()> {
            let Some((direction, address, size)) = self.started[slot].take() else {
                return Ok(());
            };
            let mut device = lock(&self.device);
            let there = device.get_mut(address..address + size);
            let there = there.ok_or_else(|| Error::lost("out of range"))?;
            match direction {
                Direction::ToDevice => there.copy_from_slice(&self.slots[slot][..size]),
                Direction::ToHost => self.slots[slot][..size].copy_from_slice(there),
            }
            Ok(())
        }
    }

    #[test]
    fn a_failed_copy_leaves_nothing_moving() {
        let mut sent = vec![0u8; 2 * SLOT_BYTES];
        let mut channel = LazyChannel::new(&Arc::new(Mutex::new(vec![0; sent.len() + 1])));
        let task = Task {
            direction: Direction::ToDevice,
            host: sent.as_mut_ptr() as usize,
            device: 1,
            size: sent.len(),
            next_offset: AtomicUsize::new(0),
        };
        assert_eq!(task.work(&mut channel).unwrap_err().to_string(), "refused");
        assert_eq!(channel.started, [None; 2]);
    }

    #[test]
    fn moves_every_byte_both_ways_and_reports_a_failure() {
        let size = 7 * SLOT_BYTES + 12345;
        let device = Arc::new(Mutex::new(vec![0; size + 3]));
        let shared = Arc::clone(&device);
        let stager = Stager::new(move || Ok(LazyChannel::new(&shared)));
        let mut sent: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
        let mut received = vec![0; size];
        // SAFETY: both vectors hold `size` bytes, and the channel checks the device's range.
        unsafe {
            stager
                .copy(Direction::ToDevice, sent.as_mut_ptr(), 3, size)
                .unwrap();
            stager
                .copy(Direction::ToHost, received.as_mut_ptr(), 3, size)
                .unwrap();
            assert!(lock(&device)[3..] == sent && received == sent);
            assert!(
                stager
                    .copy(Direction::ToHost, received.as_mut_ptr(), 4, size)
                    .is_err()
            );
        }
    }
}
