//! One operation, and the sharing of its pieces among threads.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use gantry_sdk::native::{self, GroupLaunch};
use gantry_sdk::{Result, os};

use crate::pool::Pool;
use crate::queue::Lane;
use crate::transfer::Transfer;

/// Work shorter than this is done before a sleeping thread could join in.
const TINY_NS: u64 = 20_000;
const TINY_TRANSFER_BYTES: u64 = 256 << 10;

/// How long a kernel took for each work-item last time, in picoseconds. Zero if it never ran.
#[derive(Default)]
pub(crate) struct Cost(AtomicU64);

pub(crate) enum Work {
    Groups(GroupLaunch, Arc<Cost>),
    Transfer(Transfer),
    Call {
        address: u64,
        words: Vec<u64>,
        needs_own_thread: bool,
    },
    /// Ends when another queue has completed this many operations. No thread runs it.
    Await(Arc<Lane>, u64),
}

impl Work {
    fn pieces(&self) -> u64 {
        match self {
            Self::Groups(launch, _) => launch.groups(),
            Self::Transfer(transfer) => transfer.pieces(),
            Self::Call { .. } | Self::Await(..) => 1,
        }
    }

    /// Whether to leave it for the thread that will wait for it.
    fn is_for_the_waiter(&self) -> bool {
        match self {
            Self::Groups(launch, cost) => {
                let picoseconds = cost.0.load(Ordering::Relaxed);
                picoseconds != 0 && picoseconds.saturating_mul(launch.items()) < TINY_NS * 1000
            }
            Self::Transfer(transfer) => transfer.bytes() <= TINY_TRANSFER_BYTES,
            Self::Call {
                needs_own_thread, ..
            } => !needs_own_thread,
            Self::Await(..) => true,
        }
    }

    /// # Safety
    ///
    /// The operation has not completed, so the host still keeps what it uses.
    unsafe fn run(&self, pieces: Range<u64>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Groups(launch, _) => return launch.run(pieces),
                Self::Transfer(transfer) => transfer.run(pieces),
                Self::Call { address, words, .. } => native::call_with_words(*address, words),
                Self::Await(..) => {}
            }
        }
        Ok(())
    }
}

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
    pub(crate) lane: Arc<Lane>,
    work: Work,
    pub(crate) is_for_the_waiter: bool,
    shares: Vec<Share>,
    unfinished: AtomicU64,
    /// How many threads have joined. There is one seat for each share.
    seated: AtomicUsize,
    is_announced: AtomicBool,
    pub(crate) started_ns: AtomicU64,
}

impl Job {
    pub(crate) fn new(lane: Arc<Lane>, work: Work, threads: usize) -> Self {
        let pieces = work.pieces();
        let count = pieces.min(threads as u64);
        let boundary =
            |index: u64| (u128::from(pieces) * u128::from(index) / u128::from(count)) as u64;
        let shares = (0..count).map(|index| Share {
            next: AtomicU64::new(boundary(index)),
            end: boundary(index + 1),
            _gap: [0; _],
        });
        Self {
            lane,
            is_for_the_waiter: work.is_for_the_waiter(),
            work,
            shares: shares.collect(),
            unfinished: AtomicU64::new(pieces),
            seated: AtomicUsize::new(0),
            is_announced: AtomicBool::new(false),
            started_ns: AtomicU64::new(0),
        }
    }

    /// The queue that this waits for, and its count, if it is a wait.
    pub(crate) fn awaited(&self) -> Option<(&Lane, u64)> {
        match &self.work {
            Work::Await(other, target) => Some((other, *target)),
            _ => None,
        }
    }

    pub(crate) fn free_seats(&self) -> usize {
        (self.shares.len()).saturating_sub(self.seated.load(Ordering::Relaxed))
    }

    /// Whether the application's own thread may take part.
    pub(crate) fn admits_caller(&self) -> bool {
        match &self.work {
            Work::Groups(..) => native::has_stack_for_kernel(),
            Work::Transfer(_) | Work::Await(..) => true,
            Work::Call {
                needs_own_thread, ..
            } => !needs_own_thread,
        }
    }

    /// Asks the pool's threads to join, once.
    pub(crate) fn announce(self: &Arc<Self>, pool: &Pool) {
        if self.free_seats() > 0 && !self.is_announced.swap(true, Ordering::Relaxed) {
            pool.invite(Arc::clone(self));
        }
    }

    /// Takes a seat if one is free, and returns its number.
    pub(crate) fn take_seat(&self) -> Option<usize> {
        let seat = (self.free_seats() > 0).then(|| self.seated.fetch_add(1, Ordering::Relaxed))?;
        (seat < self.shares.len()).then_some(seat)
    }

    /// Runs pieces until none is left. Returns true to the one thread that finishes the job.
    pub(crate) fn work_from(self: &Arc<Self>, seat: usize, pool: &Pool) -> bool {
        let start = os::now_ns();
        if seat == 0 {
            self.started_ns.store(start, Ordering::Relaxed);
        }
        let mut done = 0;
        let (before, after) = self.shares.split_at(seat);
        for share in after.iter().chain(before) {
            while let Some(pieces) = share.claim() {
                if pool.is_stopped() {
                    return false;
                }
                done += pieces.end - pieces.start;
                // SAFETY: the job cannot complete while these pieces are unfinished.
                if let Err(error) = unsafe { self.work.run(pieces) } {
                    self.lane.fail(error);
                    return false;
                }
                // It was expected to be tiny, and is not.
                if self.free_seats() > 0 && os::now_ns() - start > TINY_NS {
                    self.announce(pool);
                }
            }
        }
        if done == 0 {
            return false;
        }
        if let (Work::Groups(launch, cost), 0) = (&self.work, seat) {
            let items = launch.items() as f64 * done as f64 / launch.groups() as f64;
            let picoseconds = (os::now_ns() - start) as f64 * 1000.0 / items;
            cost.0.store((picoseconds as u64).max(1), Ordering::Relaxed);
        }
        self.unfinished.fetch_sub(done, Ordering::AcqRel) == done
    }
}
