//! Finds or makes a moment at which a device is idle.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use crate::os;

/// How long work stays held back after the last request for that, in case no other follows.
const REQUEST_NS: u64 = 20_000_000;
/// The first period for which launches that may wait are held back; see [`Urgency::Needed`].
const FIRST_PERIOD_NS: u64 = 10_000_000;
const RETRY: Duration = Duration::from_micros(100);

/// What a device has been given and has not finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Nothing.
    Idle,
    /// Only operations that end on their own.
    Busy,
    /// A launch that may wait for the host, or for a launch that is yet to come.
    MayWait,
}

/// How far a call may hold up new operations, to get an idle device sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Not at all.
    Low,
    /// Until the device has drained, provided that it is merely [`Activity::Busy`].
    High,
    /// As [`Self::High`]. Overlapping launches that may wait could keep the device active for
    /// ever, yet one of them may need the next. So those are held back and admitted by turns, for
    /// periods that double.
    Needed,
}

/// Keeps a driver's calls that wait for the whole device apart from the device's work.
///
/// CUDA's `cuMemFree` is such a call: it returns when all running kernels have ended, and holds up
/// other threads' calls meanwhile. If one of those kernels waits for the host, nothing moves again.
pub struct IdleGate {
    activity: Box<dyn Fn() -> Activity + Send + Sync>,
    /// Read while an operation is given to the driver, and written during a call.
    exclusion: RwLock<()>,
    /// Until these times, all operations and launches that may wait are held back.
    holds_all_until_ns: AtomicU64,
    holds_waiting_until_ns: AtomicU64,
    /// The first and the latest time at which a needed call has met launches that may wait.
    needed_since_ns: AtomicU64,
    needed_last_ns: AtomicU64,
}

impl IdleGate {
    /// `activity` asks the driver, without waiting. It takes a device that is lost for idle.
    pub fn new(activity: impl Fn() -> Activity + Send + Sync + 'static) -> Self {
        Self {
            activity: Box::new(activity),
            exclusion: RwLock::new(()),
            holds_all_until_ns: AtomicU64::new(0),
            holds_waiting_until_ns: AtomicU64::new(0),
            needed_since_ns: AtomicU64::new(0),
            needed_last_ns: AtomicU64::new(0),
        }
    }

    /// Whether an operation should go to the driver now. If not, a call is waiting for its moment.
    pub fn admits(&self, may_wait: bool) -> bool {
        let is_in_force = |until: &AtomicU64| {
            let until = until.load(Ordering::Relaxed);
            until != 0 && os::now_ns() < until
        };
        !(is_in_force(&self.holds_all_until_ns)
            || may_wait && is_in_force(&self.holds_waiting_until_ns))
    }

    /// Keeps calls out while an operation is given to the driver, until `activity` counts it.
    pub fn enter(&self) -> RwLockReadGuard<'_, ()> {
        (self.exclusion.read()).unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes `call` if the device is idle, and otherwise says what it is doing.
    pub fn try_run<T>(&self, urgency: Urgency, call: impl FnOnce() -> T) -> Result<T, Activity> {
        let mut activity = (self.activity)();
        if activity == Activity::Idle {
            let _alone = (self.exclusion.write()).unwrap_or_else(PoisonError::into_inner);
            activity = (self.activity)();
            if activity == Activity::Idle {
                self.holds_all_until_ns.store(0, Ordering::Relaxed);
                self.holds_waiting_until_ns.store(0, Ordering::Relaxed);
                return Ok(call());
            }
        }
        self.hold_back(urgency, activity);
        Err(activity)
    }

    /// As [`Self::try_run`], trying again for as long as `persists` says so. That is told what the
    /// device is doing, and how long the call has waited.
    pub fn run<T>(
        &self,
        urgency: Urgency,
        persists: impl Fn(Activity, Duration) -> bool,
        mut call: impl FnMut() -> T,
    ) -> Option<T> {
        let start = Instant::now();
        loop {
            match self.try_run(urgency, &mut call) {
                Ok(result) => return Some(result),
                Err(activity) if persists(activity, start.elapsed()) => std::thread::sleep(RETRY),
                Err(_) => return None,
            }
        }
    }

    fn hold_back(&self, urgency: Urgency, activity: Activity) {
        let now = os::now_ns();
        if activity == Activity::MayWait {
            // A launch that slipped in may need the operations that are held back.
            self.holds_all_until_ns.store(0, Ordering::Relaxed);
        } else if urgency != Urgency::Low {
            (self.holds_all_until_ns).store(now + REQUEST_NS, Ordering::Relaxed);
        }
        if (urgency, activity) == (Urgency::Needed, Activity::MayWait) {
            if now.saturating_sub(self.needed_last_ns.swap(now, Ordering::Relaxed)) > REQUEST_NS {
                self.needed_since_ns.store(now, Ordering::Relaxed);
            }
            let waited = now.saturating_sub(self.needed_since_ns.load(Ordering::Relaxed));
            let period = (waited / FIRST_PERIOD_NS + 1).ilog2();
            let until = if period.is_multiple_of(2) {
                now + REQUEST_NS
            } else {
                0
            };
            self.holds_waiting_until_ns.store(until, Ordering::Relaxed);
        }
    }
}
