//! The host memory behind a buffer, which is pinned once that pays.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_os::fork::PerProcess;
use gantry_os::limits;

use super::pinning;
use super::pool::{Block, Pool};
use crate::log::{self, Level};
use crate::sync::Mutex;
use crate::{Device, Error, ErrorKind, Result};

/// Below this size, the C library recycles memory well enough, and pinning it would gain nothing.
const LARGE: u64 = 256 << 10;

/// Large buffers start at different offsets, or a kernel's arrays would all share cache sets.
const STAGGER_STEP: u64 = 4096 + 384;
const STAGGER_COUNT: u64 = 8;

const MAX_SPARE_BYTES: u64 = 256 << 20;

/// Under a cgroup's limit no allocation fails: the process is killed. So the pool stays small there.
fn spare() -> &'static Pool {
    static SPARE: PerProcess<Pool> = PerProcess::new();
    SPARE.get_or_init(|| Pool::with_limit(MAX_SPARE_BYTES.min(limits::memory_bytes() / 16)))
}

/// Pinning costs about as much as staging the memory this many times.
const COPIES_BEFORE_PINNING: u64 = 4;
/// Pinned pages cannot be swapped out, so they take at most this part of the memory.
const PINNED_DIVISOR: u64 = 2;
static PINNED_BYTES: AtomicU64 = AtomicU64::new(0);

pub(super) struct HostMemory {
    address: u64,
    size: u64,
    /// `None` for the application's own memory.
    owned: Option<Block>,
    pins: Mutex<Pins>,
}

#[derive(Default)]
struct Pins {
    /// How much devices have copied to or from it.
    copied_bytes: u64,
    /// The devices that have been asked to pin it, and those of them that have.
    asked: Vec<Device>,
    pinned: Vec<Device>,
}

impl HostMemory {
    /// Uninitialised memory. Large blocks cost nothing until they are touched.
    pub(super) fn allocate(size: u64) -> Result<Self> {
        static LARGE_COUNT: AtomicU64 = AtomicU64::new(0);
        let (block, offset) = if size < LARGE {
            (allocate(size), 0)
        } else {
            let class = spare().size_class(size.saturating_add(STAGGER_STEP * STAGGER_COUNT));
            let turn = LARGE_COUNT.fetch_add(1, Ordering::Relaxed) % STAGGER_COUNT;
            let block = spare().take(class).or_else(|| allocate(class));
            (block, turn * STAGGER_STEP)
        };
        let block = block.ok_or_else(|| {
            let message = format!("the host could not allocate {size} bytes");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self {
            address: block.address + offset,
            size,
            owned: Some(block),
            pins: Mutex::default(),
        })
    }

    pub(super) fn borrowed(pointer: *mut u8, size: u64) -> Self {
        Self {
            address: pointer as u64,
            size,
            owned: None,
            pins: Mutex::default(),
        }
    }

    pub(super) fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// Whether other copies than the buffer's own may rely on its being pinned. The application may
    /// reuse its own memory's addresses before the last reference to the buffer is gone.
    pub(super) fn is_publishable(&self) -> bool {
        self.owned.is_some() && self.size >= LARGE
    }

    /// Has the first copy pin it.
    pub(super) fn expect_copies(&self) {
        self.pins.lock().copied_bytes = u64::MAX;
    }

    /// Counts a copy by `device`, pins the memory if that is due, and returns whether it is pinned.
    pub(super) fn note_copy(&self, device: Device, bytes: u64) -> bool {
        if self.size < LARGE || device.memory_extension().pin.is_none() {
            return false;
        }
        let mut pins = self.pins.lock();
        pins.copied_bytes = pins.copied_bytes.saturating_add(bytes);
        // A second pin of the application's memory could join that of an earlier buffer there.
        let may_ask =
            pins.asked.is_empty() || (self.owned.is_some() && !pins.asked.contains(&device));
        if !may_ask || pins.copied_bytes / COPIES_BEFORE_PINNING < self.size {
            return pins.pinned.contains(&device);
        }
        pins.asked.push(device);
        drop(pins);
        let outcome = self.pin(device);
        match &outcome {
            Ok(()) => self.pins.lock().pinned.push(device),
            Err(error) => log::write(Level::Info, error),
        }
        outcome.is_ok()
    }

    pub(super) fn is_pinned_for(&self, device: Device) -> bool {
        self.pins.lock().pinned.contains(&device)
    }

    fn pin(&self, device: Device) -> Result<()> {
        let earlier = PINNED_BYTES.fetch_add(self.size, Ordering::Relaxed);
        let outcome = if earlier + self.size > limits::memory_bytes() / PINNED_DIVISOR {
            let message = format!(
                "{} bytes stay unpinned, since {earlier} are pinned",
                self.size
            );
            Err(Error::new(ErrorKind::OverLimit, message))
        } else {
            pinning::pin(device, self.range(), 0)
        };
        outcome.inspect_err(|_| _ = PINNED_BYTES.fetch_sub(self.size, Ordering::Relaxed))
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        let devices = std::mem::take(&mut self.pins.lock().pinned);
        if !devices.is_empty() {
            PINNED_BYTES.fetch_sub(self.size * devices.len() as u64, Ordering::Relaxed);
        }
        let free = self.owned.map(|block| move || give_back(block));
        pinning::unpin_all(&devices, self.range(), free);
    }
}

fn give_back(block: Block) {
    if block.size >= LARGE {
        spare().put(block).into_iter().for_each(free);
    } else {
        free(block);
    }
}

fn allocate(size: u64) -> Option<Block> {
    let attempt = || gantry_os::allocate(size as usize);
    let memory = attempt().or_else(|| free_spare().then(attempt)?)?;
    let address = memory.as_ptr() as u64;
    Some(Block { address, size })
}

/// Frees the pooled blocks, and returns whether there were any.
pub(super) fn free_spare() -> bool {
    let blocks = spare().take_all();
    blocks.iter().copied().for_each(free);
    !blocks.is_empty()
}

fn free(block: Block) {
    // SAFETY: every block comes from `allocate`, and is freed once.
    unsafe { gantry_os::free(block.address as *mut _) };
}
