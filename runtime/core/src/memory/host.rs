//! The host memory behind a buffer.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use gantry_os::limits;

use super::pool::{Block, Pool};
use crate::{Error, ErrorKind, Result};

/// Below this size, the C library recycles memory well enough.
const LARGE: u64 = 256 << 10;

/// Large buffers start at different offsets, or a kernel's arrays would all share cache sets.
const STAGGER_STEP: u64 = 4096 + 384;
const STAGGER_COUNT: u64 = 8;

const MAX_SPARE_BYTES: u64 = 256 << 20;

/// Under a cgroup's limit no allocation fails: the process is killed. So the pool stays small there.
static SPARE: LazyLock<Pool> =
    LazyLock::new(|| Pool::with_limit(MAX_SPARE_BYTES.min(limits::memory_bytes() / 16)));

pub(super) struct HostMemory {
    address: u64,
    /// `None` for the application's own memory.
    owned: Option<Block>,
}

impl HostMemory {
    /// Uninitialised memory. Large blocks cost nothing until they are touched.
    pub(super) fn allocate(size: u64) -> Result<Self> {
        static LARGE_COUNT: AtomicU64 = AtomicU64::new(0);
        let (block, offset) = if size < LARGE {
            (allocate(size), 0)
        } else {
            let size = SPARE.size_class(size.saturating_add(STAGGER_STEP * STAGGER_COUNT));
            let turn = LARGE_COUNT.fetch_add(1, Ordering::Relaxed) % STAGGER_COUNT;
            let block = SPARE.take(size).or_else(|| allocate(size));
            (block, turn * STAGGER_STEP)
        };
        let block = block.ok_or_else(|| {
            let message = format!("the host could not allocate {size} bytes");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        Ok(Self {
            address: block.address + offset,
            owned: Some(block),
        })
    }

    pub(super) fn borrowed(pointer: *mut u8) -> Self {
        Self {
            address: pointer as u64,
            owned: None,
        }
    }

    pub(super) fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        match self.owned {
            Some(block) if block.size >= LARGE => SPARE.put(block).into_iter().for_each(free),
            Some(block) => free(block),
            None => {}
        }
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
    let blocks = SPARE.take_all();
    blocks.iter().copied().for_each(free);
    !blocks.is_empty()
}

fn free(block: Block) {
    // SAFETY: every block comes from `allocate`, and is freed once.
    unsafe { gantry_os::free(block.address as *mut _) };
}
