//! Chooses how each copy reaches host memory.
//!
//! The driver copies pinned memory asynchronously. With other memory it waits for the stream, or
//! reads the host's bytes before the earlier operations have written them.

use std::collections::VecDeque;
use std::ops::Range;

use gantry_sdk::abi::*;
use gantry_sdk::staging::{Direction, MIN_STAGED_BYTES};
use gantry_sdk::{Result, lock, native};

use super::{CudaQueue, transfer};
use crate::memory::ranges::{self, HostMemory};
use crate::memory::{MAX_BOUNCED_BYTES, Slot};

/// A copy that takes more of the driver's calls might fill the stream.
const MAX_CALLS: u64 = 64;
/// The driver puts a write of up to this size into the stream itself, which beats any transfer.
const MAX_INLINE_BYTES: u64 = 64 << 10;
/// The most that one queue keeps in bounce buffers.
const MAX_BOUNCING_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// The driver queues it.
    Direct,
    /// It is queued between the GPU and a bounce buffer.
    Bounced,
    /// The driver may wait inside the call, so the copy is finished there.
    Blocking,
    /// The SDK's stager performs it, and the driver never sees the host's address.
    Staged,
}

/// A queue's unfinished copies through bounce buffers, oldest first.
#[derive(Default)]
pub(super) struct Bounces {
    unfinished: VecDeque<Bounce>,
    bytes: u64,
}

struct Bounce {
    operation: u64,
    slot: Slot,
    /// For a read: the copy from the slot to its destination.
    delivery: Option<GantryCopy>,
}

impl Bounces {
    /// Delivers what the first `count` operations have read.
    pub(super) fn complete(&mut self, count: u64) {
        while let Some(bounce) = self.unfinished.pop_front_if(|it| it.operation <= count) {
            if let Some(delivery) = &bounce.delivery {
                // SAFETY: the host keeps the destination until it hears of this completion.
                unsafe { native::copy_rows(delivery, 0..delivery.total_bytes()) };
            }
            self.bytes -= bounce.slot.size;
        }
    }

    /// The last of the first `count` operations that is a read and has not been delivered.
    pub(super) fn last_read_among(&self, count: u64) -> Option<u64> {
        let is_read = |it: &&Bounce| it.operation <= count && it.delivery.is_some();
        self.unfinished.iter().rfind(is_read).map(|it| it.operation)
    }

    fn will_write(&self, range: &Range<u64>) -> bool {
        let deliveries = self.unfinished.iter().filter_map(|it| it.delivery.as_ref());
        let mut written = deliveries.map(|copy| span(copy, copy.destination));
        written.any(|written| written.start < range.end && range.start < written.end)
    }
}

/// From the first to the last byte that a copy touches on one side.
fn span(copy: &GantryCopy, side: GantryCopySide) -> Range<u64> {
    side.address..copy.row_address(side, copy.rows * copy.slices - 1) + copy.row_bytes
}

impl CudaQueue {
    pub(super) fn route(&self, copy: &GantryCopy) -> Route {
        let is_shared = |side| ranges::find(span(copy, side)) == Some(HostMemory::Shared);
        let has_few_calls = transfer::calls(copy) <= MAX_CALLS;
        let (host, device) = match copy.direction {
            GANTRY_COPY_TO_DEVICE => (span(copy, copy.source), copy.destination),
            GANTRY_COPY_TO_HOST => (span(copy, copy.destination), copy.source),
            // The driver finishes a copy between two places in host memory inside the call.
            _ if is_shared(copy.source) && is_shared(copy.destination) => return Route::Blocking,
            _ if has_few_calls => return Route::Direct,
            _ => return Route::Blocking,
        };
        let (awaits_delivery, bouncing_bytes) = {
            let bounces = &lock(&self.tracked.progress).bounces;
            (bounces.will_write(&host), bounces.bytes)
        };
        let (size, is_row) = (copy.total_bytes(), copy.rows * copy.slices == 1);
        let is_read = copy.direction == GANTRY_COPY_TO_HOST;
        let is_asynchronous = has_few_calls && !is_shared(device);
        let can_queue = is_asynchronous && !awaits_delivery;
        // Reads are delivered in order, so one may bounce behind another to the same place.
        let can_bounce = (can_queue || is_asynchronous && is_read)
            && size <= MAX_BOUNCED_BYTES
            && bouncing_bytes < MAX_BOUNCING_BYTES;
        let memory = ranges::find(host);
        let is_pinned = memory == Some(HostMemory::Shared) || copy.flags & GANTRY_COPY_PINNED != 0;
        match memory {
            _ if is_pinned && can_queue => Route::Direct,
            _ if is_pinned => Route::Blocking,
            None if can_queue && !is_read && is_row && size <= MAX_INLINE_BYTES => Route::Direct,
            None | Some(HostMemory::Mirror) if can_bounce => Route::Bounced,
            None if !is_row || size < MIN_STAGED_BYTES => Route::Blocking,
            _ => Route::Staged,
        }
    }

    /// # Safety
    ///
    /// Both sides stay valid until the copy has completed.
    pub(super) unsafe fn add_copy(&self, copy: &GantryCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.route(copy) {
                Route::Direct => self.add(|stream| transfer::copy(stream, copy)),
                Route::Blocking => self.add_performed(|stream| {
                    transfer::copy(stream, copy)?;
                    stream.synchronize()
                }),
                Route::Bounced => self.bounce(copy),
                Route::Staged => self.stage(copy),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::add_copy`].
    unsafe fn bounce(&self, copy: &GantryCopy) -> Result<()> {
        let slot = self.device.bounce.take(copy.total_bytes())?;
        let packed = GantryCopySide {
            address: slot.address,
            row_pitch: copy.row_bytes,
            slice_pitch: copy.row_bytes * copy.rows,
        };
        let into_slot = GantryCopy {
            destination: packed,
            ..*copy
        };
        let from_slot = GantryCopy {
            source: packed,
            ..*copy
        };
        let (transfer, delivery) = if copy.direction == GANTRY_COPY_TO_HOST {
            (into_slot, Some(from_slot))
        } else {
            // SAFETY: the caller's promise, and the slot is large enough.
            unsafe { native::copy_rows(&into_slot, 0..copy.total_bytes()) };
            (from_slot, None)
        };
        // SAFETY: the caller's promise, and the slot is kept until the copy has completed.
        let issue = |stream: &_| unsafe { transfer::copy(stream, &transfer) };
        self.add_and_note(self.is_timed, issue, |progress| {
            progress.bounces.bytes += slot.size;
            progress.bounces.unfinished.push_back(Bounce {
                operation: progress.submitted,
                slot,
                delivery,
            });
        })
    }

    /// # Safety
    ///
    /// As for [`Self::add_copy`].
    unsafe fn stage(&self, copy: &GantryCopy) -> Result<()> {
        let (direction, host, device) = match copy.direction {
            GANTRY_COPY_TO_DEVICE => (Direction::ToDevice, copy.source, copy.destination),
            _ => (Direction::ToHost, copy.destination, copy.source),
        };
        let stage_row = |row: u64| {
            let start = |side| copy.row_address(side, row);
            let (host, size) = (start(host) as *mut u8, copy.row_bytes as usize);
            // SAFETY: the caller's promise.
            unsafe {
                self.device
                    .stager
                    .copy(direction, host, start(device), size)
            }
        };
        self.add_performed(|_| (0..copy.rows * copy.slices).try_for_each(stage_row))
    }
}
