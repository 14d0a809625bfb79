//! The copying between a host's range and the slots, which any number of threads share.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Direction, SLOT_BYTES, SLOTS};

/// What a thread copies at a time. Small, so that all of them can share the last piece.
const CHUNK_BYTES: usize = 128 << 10;
/// A waiting thread spins for as long as an engine takes over a slot, and then sleeps in steps.
const SPIN: Duration = Duration::from_micros(200);
const SLEEP: Duration = Duration::from_micros(50);

pub(super) struct Task {
    pub(super) direction: Direction,
    host: usize,
    size: usize,
    slots: [usize; SLOTS],
    /// A multiple of [`CHUNK_BYTES`], and at most a slot.
    piece_bytes: usize,
    /// The bytes before this may be copied.
    open: AtomicUsize,
    /// The bytes before this have been taken by some thread.
    claimed: AtomicUsize,
    /// How many bytes of each piece have been copied.
    copied: Vec<AtomicUsize>,
}

impl Task {
    /// # Safety
    ///
    /// The range and the slots stay valid until [`Self::end`] returns. Nothing else touches the
    /// slot of a piece from when that is opened until it has been copied.
    pub(super) unsafe fn new(
        direction: Direction,
        host: *mut u8,
        size: usize,
        slots: [*mut u8; SLOTS],
    ) -> Self {
        // A short copy is cut finer, so that it too overlaps with the engine.
        let piece_bytes = (size / SLOTS).next_multiple_of(CHUNK_BYTES);
        let piece_bytes = piece_bytes.clamp(2 * CHUNK_BYTES, SLOT_BYTES);
        let pieces = 0..size.div_ceil(piece_bytes);
        Self {
            direction,
            host: host as usize,
            size,
            slots: slots.map(|slot| slot as usize),
            piece_bytes,
            open: AtomicUsize::new(0),
            claimed: AtomicUsize::new(0),
            copied: pieces.map(|_| AtomicUsize::new(0)).collect(),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn pieces(&self) -> usize {
        self.copied.len()
    }

    pub(super) fn bytes_of(&self, piece: usize) -> Range<usize> {
        piece * self.piece_bytes..self.size.min((piece + 1) * self.piece_bytes)
    }

    /// Lets the first `count` pieces be copied.
    pub(super) fn open_pieces(&self, count: usize) {
        let bytes = self.size.min(count * self.piece_bytes);
        self.open.store(bytes, Ordering::Release);
    }

    pub(super) fn work_until_copied(&self, piece: usize) {
        let size = self.bytes_of(piece).len();
        self.work_until(|| self.copied[piece].load(Ordering::Acquire) == size);
    }

    pub(super) fn work_until_claimed(&self) {
        self.work_until(|| self.claimed.load(Ordering::Relaxed) == self.size);
    }

    /// Gives out no more work, and waits for the chunks that are being copied.
    pub(super) fn end(&self) {
        let claimed = self.claimed.swap(self.size, Ordering::Relaxed);
        let copied = || self.copied.iter().map(|each| each.load(Ordering::Acquire));
        self.work_until(|| copied().sum::<usize>() == claimed);
    }

    fn work_until(&self, is_done: impl Fn() -> bool) {
        let mut idle_since = None;
        while !is_done() {
            if let Some(chunk) = self.claim() {
                self.copy(chunk);
                idle_since = None;
            } else if idle_since.get_or_insert_with(Instant::now).elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                std::thread::sleep(SLEEP);
            }
        }
    }

    fn claim(&self) -> Option<Range<usize>> {
        let open = self.open.load(Ordering::Acquire);
        let stop = |start: usize| self.size.min(start + CHUNK_BYTES);
        let advance = |start| (start < open).then(|| stop(start));
        let start = (self.claimed).fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance);
        start.ok().map(|start| start..stop(start))
    }

    fn copy(&self, chunk: Range<usize>) {
        let (piece, offset) = (
            chunk.start / self.piece_bytes,
            chunk.start % self.piece_bytes,
        );
        let host = (self.host + chunk.start) as *mut u8;
        let pinned = (self.slots[piece % SLOTS] + offset) as *mut u8;
        // SAFETY: the promise made to `new`; the chunk is open, and this thread has claimed it.
        unsafe {
            match self.direction {
                // An engine reads memory nearly twice as fast as it reads another core's cache.
                Direction::ToDevice => {
                    gantry_os::processor::copy_past_caches(host, pinned, chunk.len())
                }
                Direction::ToHost => pinned.copy_to_nonoverlapping(host, chunk.len()),
            }
        }
        self.copied[piece].fetch_add(chunk.len(), Ordering::Release);
    }
}
