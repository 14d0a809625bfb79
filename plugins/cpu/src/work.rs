//! The kinds of operation, and which threads should run each.

use std::ops::Range;
use std::sync::Arc;

use gantry_sdk::abi::GANTRY_KERNEL_HAS_NO_LOOPS;
use gantry_sdk::native::{self, GroupLaunch};
use gantry_sdk::{Launch, Result, os};
use gantry_trace::{Kind, Track};

use crate::cost::Cost;
use crate::image::Kernel;
use crate::queue::Stream;
use crate::transfer::Transfer;

/// Work shorter than this is done before a sleeping thread could join in.
pub(crate) const TINY_NS: u64 = 20_000;
const TINY_TRANSFER_BYTES: u64 = 256 << 10;
/// Work shorter than this costs less than handing it to a thread that is awake.
const INSTANT_NS: u64 = 3_000;
const INSTANT_TRANSFER_BYTES: u64 = 32 << 10;

pub(crate) enum Work {
    Groups(Groups),
    Transfer(Transfer),
    Call {
        address: u64,
        words: Vec<u64>,
        needs_own_thread: bool,
    },
    /// Ends when another queue has completed this many operations. No thread runs it.
    Await(Arc<Stream>, u64),
}

pub(crate) struct Groups {
    launch: GroupLaunch,
    cost: Arc<Cost>,
    traced_name: Option<Arc<str>>,
    is_timed: bool,
    is_independent: bool,
}

impl Groups {
    pub(crate) fn new(launch: GroupLaunch, kernel: &Kernel, given: &Launch<'_>) -> Self {
        Self {
            launch,
            cost: Arc::clone(&kernel.cost),
            traced_name: kernel.traced_name.clone(),
            is_timed: given.is_timed,
            is_independent: given.is_independent,
        }
    }

    fn takes_less_than(&self, nanoseconds: u64) -> bool {
        let estimate = self.cost.estimate(self.launch.items());
        estimate.is_some_and(|estimate| estimate < nanoseconds)
    }
}

impl Work {
    /// Whether the host will ask for its times, even in a queue that is not timed.
    pub(crate) fn is_timed(&self) -> bool {
        matches!(self, Self::Groups(groups) if groups.is_timed)
    }

    pub(crate) fn is_independent(&self) -> bool {
        matches!(self, Self::Groups(groups) if groups.is_independent)
    }

    /// Lets `gantry trace` tell after a crash which kernel was running.
    pub(crate) fn trace_start(&self) {
        if let Self::Groups(groups) = self
            && let Some(name) = &groups.traced_name
        {
            gantry_trace::write_moment(Kind::Start, Track::Thread(os::thread_id()), name);
        }
    }

    pub(crate) fn pieces(&self) -> u64 {
        match self {
            Self::Groups(groups) => groups.launch.groups(),
            Self::Transfer(transfer) => transfer.pieces(),
            Self::Call { .. } | Self::Await(..) => 1,
        }
    }

    pub(crate) fn max_threads(&self) -> usize {
        match self {
            Self::Groups(groups) => groups.launch.max_threads(),
            _ => usize::MAX,
        }
    }

    /// Whether the thread that adds it may run it. That thread is not waiting, so this must be
    /// work that cannot turn out to be long.
    pub(crate) fn is_instant(&self) -> bool {
        match self {
            Self::Groups(groups) => {
                groups.launch.flags() & GANTRY_KERNEL_HAS_NO_LOOPS != 0
                    && groups.takes_less_than(INSTANT_NS)
                    && self.admits_caller()
            }
            Self::Transfer(transfer) => transfer.bytes() <= INSTANT_TRANSFER_BYTES,
            Self::Call { .. } => false,
            Self::Await(other, target) => other.completed() >= *target,
        }
    }

    /// Whether to leave it for the thread that will wait for it.
    pub(crate) fn is_for_the_waiter(&self) -> bool {
        match self {
            Self::Groups(groups) => groups.takes_less_than(TINY_NS),
            Self::Transfer(transfer) => transfer.bytes() <= TINY_TRANSFER_BYTES,
            Self::Call {
                needs_own_thread, ..
            } => !needs_own_thread,
            Self::Await(..) => true,
        }
    }

    /// Whether the application's own thread may take part.
    pub(crate) fn admits_caller(&self) -> bool {
        match self {
            Self::Groups(_) => native::has_stack_for_kernel(),
            Self::Transfer(_) | Self::Await(..) => true,
            Self::Call {
                needs_own_thread, ..
            } => !needs_own_thread,
        }
    }

    /// # Safety
    ///
    /// The operation has not completed, so the host still keeps what it uses.
    pub(crate) unsafe fn run(&self, pieces: Range<u64>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Groups(groups) => groups.launch.run(pieces)?,
                Self::Transfer(transfer) => transfer.run(pieces),
                // A region may change the mode, and the next one on this thread must not see that.
                Self::Call { address, words, .. } => {
                    os::with_default_float_mode(|| native::call_with_words(*address, words))
                }
                Self::Await(..) => {}
            }
        }
        Ok(())
    }

    /// Notes how long all threads together took over all pieces.
    pub(crate) fn record(&self, nanoseconds: u64) {
        if let Self::Groups(groups) = self {
            groups.cost.record(groups.launch.items(), nanoseconds);
        }
    }
}
