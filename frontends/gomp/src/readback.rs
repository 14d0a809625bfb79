//! Fetches a region's small results right behind its kernel, which saves a round trip to the GPU.
//!
//! libgomp puts what a region maps into one new block, and asks for the results only after the
//! launch has ended. A region whose block was read last time gets it fetched with the launch.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;

use gantry_core::{Allocation, Device, Extent, MemoryKind, Operation, Place, Result};

use crate::lock;

/// Up to this size, a copy costs little more than its latency.
pub(crate) const MAX_BLOCK_BYTES: u64 = 4096;

#[derive(Default)]
pub(crate) struct Readback(Mutex<State>);

#[derive(Default)]
struct State {
    /// The regions whose blocks were read after their last run.
    wanted: HashSet<u64>,
    /// Counts whatever may have changed a block.
    changes: u64,
    /// The last region, while nothing has changed since it began.
    latest: Option<Region>,
    /// Shared memory that receives a block. A region takes it while it runs.
    mirror: Option<Allocation>,
}

struct Region {
    function: u64,
    block: Range<u64>,
    is_mirrored: bool,
    was_read: bool,
}

impl State {
    fn note_change(&mut self) {
        self.changes += 1;
        match self.latest.take() {
            Some(region) if region.was_read => self.wanted.insert(region.function),
            Some(region) => self.wanted.remove(&region.function),
            None => false,
        };
    }
}

impl Readback {
    /// Must follow whatever writes or frees the device's memory.
    pub(crate) fn note_change(&self) {
        lock(&self.0).note_change();
    }

    /// Runs a region through `launch`, which is given any operation that must follow the kernel.
    ///
    /// # Safety
    ///
    /// `block` is memory of `device`, of at most [`MAX_BLOCK_BYTES`], until this returns.
    pub(crate) unsafe fn run(
        &self,
        device: Device,
        function: u64,
        block: Range<u64>,
        launch: impl FnOnce(Option<Operation>) -> Result<()>,
    ) -> Result<()> {
        let mut state = lock(&self.0);
        state.note_change();
        let changes = state.changes;
        let kept = (state.wanted.contains(&function)).then(|| state.mirror.take());
        drop(state);
        let allocate = || Allocation::new(device, MemoryKind::Shared, MAX_BLOCK_BYTES).ok();
        let mut mirror = kept.and_then(|kept| kept.or_else(allocate));

        // SAFETY: the caller's promise, and the mirror is as large as any block.
        launch(mirror.as_ref().map(|mirror| unsafe {
            Operation::Copy {
                source: Place::device(block.start),
                destination: Place::device(mirror.address()),
                extent: Extent::bytes(block.end - block.start),
            }
        }))?;

        let mut state = lock(&self.0);
        let (is_undisturbed, is_mirrored) = (state.changes == changes, mirror.is_some());
        state.note_change();
        state.latest = is_undisturbed.then_some(Region {
            function,
            block,
            is_mirrored,
            was_read: false,
        });
        if is_mirrored {
            // Another thread's mirror is freed after the lock.
            std::mem::swap(&mut state.mirror, &mut mirror);
        }
        Ok(())
    }

    /// Copies from a device address to the host, if the last region has fetched those bytes.
    ///
    /// # Safety
    ///
    /// `size` bytes at `to` may be written.
    pub(crate) unsafe fn serve(&self, from: u64, to: *mut u8, size: u64) -> bool {
        let state = &mut *lock(&self.0);
        let holds = |it: &&mut Region| it.block.start <= from && from + size <= it.block.end;
        let Some(region) = state.latest.as_mut().filter(holds) else {
            return false;
        };
        region.was_read = true;
        let Some(mirror) = state.mirror.as_ref().filter(|_| region.is_mirrored) else {
            return false;
        };
        let start = mirror.address() + (from - region.block.start);
        // SAFETY: the caller's promise; the host may read shared memory, and the copy has completed.
        unsafe { to.copy_from_nonoverlapping(start as *const u8, size as usize) };
        true
    }
}
