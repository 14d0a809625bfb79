//! The sharing of one operation's pieces among threads.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use gantry_sdk::{Error, os};

use crate::pool::Pool;
use crate::queue::Stream;
use crate::work::{TINY_NS, Work};

/// A stretch of pieces that one thread starts on. The same thread gets the same stretch at every
/// launch, so its data is still in its cache; it steals from the others when it runs out.
struct Share {
    next: AtomicU64,
    end: u64,
    /// Keeps the counters on different cache lines. Aligning them would take a slow path in `malloc`.
    _gap: [u64; 14],
}

impl Share {
    /// Takes a fraction of what is left, so that the last claims are small.
    fn claim(&self) -> Option<Range<u64>> {
        let stop = |start: u64| start + (self.end - start).div_ceil(4);
        let advance = |start| (start < self.end).then(|| stop(start));
        let start = (self.next).fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance);
        start.ok().map(|start| start..stop(start))
    }
}

pub(crate) struct Job {
    pub(crate) stream: Arc<Stream>,
    pub(crate) work: Work,
    pub(crate) is_for_the_waiter: bool,
    shares: Vec<Share>,
    unfinished: AtomicU64,
    /// The time that threads have spent on it.
    busy_ns: AtomicU64,
    /// How many threads have joined. There is one slot for each share.
    joined: AtomicUsize,
    is_announced: AtomicBool,
    pub(crate) started_ns: AtomicU64,
    /// Written and read under the lock of its queue.
    pub(crate) ended_ns: AtomicU64,
}

impl Job {
    pub(crate) fn new(stream: Arc<Stream>, work: Work, threads: usize) -> Self {
        let pieces = work.pieces();
        let count = pieces.min(threads.min(work.max_threads()) as u64);
        let boundary =
            |index: u64| (u128::from(pieces) * u128::from(index) / u128::from(count)) as u64;
        let shares = (0..count).map(|index| Share {
            next: AtomicU64::new(boundary(index)),
            end: boundary(index + 1),
            _gap: [0; _],
        });
        Self {
            stream,
            is_for_the_waiter: work.is_for_the_waiter(),
            work,
            shares: shares.collect(),
            unfinished: AtomicU64::new(pieces),
            busy_ns: AtomicU64::new(0),
            joined: AtomicUsize::new(0),
            is_announced: AtomicBool::new(false),
            started_ns: AtomicU64::new(u64::MAX),
            ended_ns: AtomicU64::new(u64::MAX),
        }
    }

    /// When it ended, if it has. That is zero unless it is timed.
    pub(crate) fn ended(&self) -> Option<u64> {
        Some(self.ended_ns.load(Ordering::Relaxed)).filter(|&time| time != u64::MAX)
    }

    /// The queue that this waits for, and its count, if it is a wait.
    pub(crate) fn awaited(&self) -> Option<(&Stream, u64)> {
        match &self.work {
            Work::Await(other, target) => Some((other, *target)),
            _ => None,
        }
    }

    pub(crate) fn free_slots(&self) -> usize {
        (self.shares.len()).saturating_sub(self.joined.load(Ordering::Relaxed))
    }

    /// Asks the pool's threads to join, once.
    pub(crate) fn announce(self: &Arc<Self>, pool: &Pool) {
        if self.free_slots() > 0 && !self.is_announced.swap(true, Ordering::Relaxed) {
            pool.push(Arc::clone(self));
        }
    }

    /// Takes a slot if one is free, and returns its number.
    pub(crate) fn take_slot(&self) -> Option<usize> {
        let slot = (self.free_slots() > 0).then(|| self.joined.fetch_add(1, Ordering::Relaxed))?;
        (slot < self.shares.len()).then_some(slot)
    }

    /// Runs pieces until none is left. Returns true to the one thread that finishes the job.
    pub(crate) fn work_from(self: &Arc<Self>, slot: usize, pool: &Pool) -> bool {
        let start = os::now_ns();
        self.started_ns.fetch_min(start, Ordering::Relaxed);
        let mut done = 0;
        let (before, after) = self.shares.split_at(slot);
        for share in after.iter().chain(before) {
            while let Some(pieces) = share.claim() {
                if pool.is_stopped() {
                    return false;
                }
                if done == 0 {
                    self.work.trace_start();
                }
                done += pieces.end - pieces.start;
                // SAFETY: the job cannot complete while these pieces are unfinished.
                let run = AssertUnwindSafe(|| unsafe { self.work.run(pieces) });
                // A panic would end this thread, and leave the job's waiters waiting.
                let outcome = catch_unwind(run).unwrap_or_else(|_| Err(Error::failed("a panic")));
                if let Err(error) = outcome {
                    self.stream.fail(error);
                    return false;
                }
                // It was expected to be tiny, and is not.
                if self.free_slots() > 0 && os::now_ns() - start > TINY_NS {
                    self.announce(pool);
                }
            }
        }
        if done == 0 {
            return false;
        }
        (self.busy_ns).fetch_add(os::now_ns() - start, Ordering::Relaxed);
        let is_last = self.unfinished.fetch_sub(done, Ordering::AcqRel) == done;
        if is_last {
            self.work.record(self.busy_ns.load(Ordering::Relaxed));
        }
        is_last
    }
}
