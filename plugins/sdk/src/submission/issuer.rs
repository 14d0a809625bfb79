//! Issues held operations: on the submission thread, or on a thread that waits for them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use gantry_abi::GANTRY_DEVICE_LOST;

use super::backlog::{Backlog, Thread, Turn};
use super::held::{Held, HeldOperation};
use super::{DriverQueue, Issued, Readiness};
use crate::export::describe_panic;
use crate::host::WorkGate;
use crate::sync::Mutex;
use crate::{Error, Result, Wait, os};

/// The longest that one step waits, so that loss and exit need not wait longer for the thread.
const STEP: Duration = Duration::from_millis(10);
/// How soon an operation that is [`Readiness::NotYet`] is asked again.
const RETRY: Duration = Duration::from_micros(100);
/// How long the thread spins for the next launch of a burst, and then sleeps before it ends.
const LINGER: Duration = Duration::from_micros(30);
const IDLE_LIFETIME: Duration = Duration::from_millis(200);
/// How long an application's thread spins while it waits for the submission thread.
const SPIN: Duration = Duration::from_millis(1);

/// Beyond this many held operations, adding one pauses, so that a fast producer neither fills memory
/// nor keeps taking cache lines from the submission thread.
const THROTTLE_LENGTH: u64 = 256;
const THROTTLE_PAUSE: Duration = Duration::from_micros(100);
/// A queue that has not moved for this long may be waiting for the producer, and is not throttled.
const STANDSTILL_NS: u64 = 100_000_000;

pub(super) struct Issuer<Q: DriverQueue> {
    pub(super) queue: Q,
    pub(super) backlog: Backlog<Held<Q>>,
    gate: WorkGate,
    /// Why a held operation has failed. Nothing is issued after that.
    failure: OnceLock<Error>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// A burst has called the thread, which is to spin for its launches.
    expects_burst: AtomicBool,
    /// The count of issued operations when the throttle last saw it change, and the time of that.
    throttle_count: AtomicU64,
    throttle_ns: AtomicU64,
}

impl<Q: DriverQueue> Issuer<Q> {
    pub(super) fn new(queue: Q, gate: WorkGate) -> Self {
        Self {
            queue,
            backlog: Backlog::new(),
            gate,
            failure: OnceLock::new(),
            thread: Mutex::new(None),
            expects_burst: AtomicBool::new(false),
            throttle_count: AtomicU64::new(0),
            throttle_ns: AtomicU64::new(0),
        }
    }

    fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Holds an operation. One that `is_awaited` is left for the thread that is about to wait.
    pub(super) fn hold(self: &Arc<Self>, held: Held<Q>, is_awaited: bool) -> Result<()> {
        self.check()?;
        let thread = self.backlog.push(held).map_err(Error::out_of_memory)?;
        if thread != Thread::Awake && !is_awaited {
            self.call_thread();
        }
        if self.backlog.len() > THROTTLE_LENGTH {
            self.throttle();
        }
        Ok(())
    }

    fn throttle(&self) {
        let (issued, now) = (self.backlog.issued(), os::now_ns());
        if self.throttle_count.swap(issued, Ordering::Relaxed) != issued {
            self.throttle_ns.store(now, Ordering::Relaxed);
        }
        if now - self.throttle_ns.load(Ordering::Relaxed) < STANDSTILL_NS {
            std::thread::sleep(THROTTLE_PAUSE);
        }
    }

    /// Asks the thread to take a burst. Returns whether it is awake, and so would do so at once.
    pub(super) fn keep_thread_awake(self: &Arc<Self>) -> bool {
        if !self.expects_burst.load(Ordering::Relaxed) {
            self.expects_burst.store(true, Ordering::Relaxed);
        }
        !self.backlog.is_empty() || self.call_thread() == Thread::Awake
    }

    fn call_thread(self: &Arc<Self>) -> Thread {
        self.backlog.call_thread(|| {
            let (issuer, mut thread) = (Arc::clone(self), self.thread.lock());
            // An earlier thread has said that it ends, but may still hold its share of the queue.
            if let Some(earlier) = thread.take() {
                let _ = earlier.join();
            }
            *thread = os::spawn("gantry-submit", move || issuer.serve()).ok();
            thread.is_some()
        })
    }

    /// Ends the thread of a queue that holds nothing, so that the caller destroys the queue.
    pub(super) fn end_thread(&self) {
        self.backlog.dismiss_thread();
        let thread = self.thread.lock().take();
        if let Some(thread) = thread {
            let _ = thread.join();
        }
    }

    fn serve(&self) {
        while self.backlog.rest(IDLE_LIFETIME) {
            while self.finds_work() {
                let mut turn = self.backlog.take_turn();
                while turn.front().is_some() {
                    let stepped = self.gate.run(|| self.step(&mut turn, STEP, false));
                    if !matches!(stepped, Some(Ok(()))) {
                        drop(turn);
                        return self.backlog.dismiss_thread();
                    }
                }
            }
        }
    }

    fn finds_work(&self) -> bool {
        if self.expects_burst.load(Ordering::Relaxed) {
            let start = Instant::now();
            while self.backlog.is_empty() && start.elapsed() < LINGER {
                std::hint::spin_loop();
            }
        }
        if self.backlog.is_empty() {
            self.expects_burst.store(false, Ordering::Relaxed);
            return false;
        }
        true
    }

    /// Waits until `wait.target` operations have been issued, and returns what is left of its time.
    pub(super) fn await_issue(self: &Arc<Self>, wait: Wait) -> Result<Duration> {
        let start = Instant::now();
        let left = || wait.timeout.saturating_sub(start.elapsed());
        let is_issued = || self.backlog.issued() >= wait.target;
        let has_no_thread = || matches!(self.call_thread(), Thread::Absent | Thread::Dismissed);
        while !is_issued() {
            self.check()?;
            let may_issue = wait.may_work || has_no_thread();
            if may_issue && let Some(mut turn) = self.backlog.try_take_turn() {
                let mut has_moved = true;
                while !is_issued() && (has_moved || !left().is_zero()) {
                    let before = self.backlog.issued();
                    self.step(&mut turn, left(), wait.may_work)?;
                    has_moved = self.backlog.issued() > before;
                }
                drop(turn);
                if !self.backlog.is_empty() {
                    self.call_thread();
                }
                break;
            }
            if left().is_zero() {
                break;
            } else if wait.may_work && start.elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                (self.backlog).sleep_until_issued(wait.target, left().min(STEP));
            }
        }
        Ok(left())
    }

    /// Issues the oldest held operation, or waits up to `timeout` for what it needs.
    fn step(&self, turn: &mut Turn<'_, Held<Q>>, timeout: Duration, may_work: bool) -> Result<()> {
        self.check()?;
        let Some(held) = turn.front() else {
            return Ok(());
        };
        let attempt = AssertUnwindSafe(|| self.try_issue(held, timeout, may_work));
        match catch_unwind(attempt)
            .unwrap_or_else(|panic| Err(Error::hung(describe_panic(&*panic))))
        {
            Ok(true) => turn.pop(),
            Ok(false) => {}
            Err(error) if error.status() == GANTRY_DEVICE_LOST => drop(self.failure.set(error)),
            // Earlier operations may be running, and the host has been promised this one.
            Err(error) => drop(self.failure.set(Error::hung(error))),
        }
        self.check()
    }

    fn try_issue(&self, held: &Held<Q>, timeout: Duration, may_work: bool) -> Result<bool> {
        let wait = |target| Wait {
            target,
            timeout,
            may_work,
        };
        if let HeldOperation::WaitFor(other, target) = &held.operation {
            other.await_issue(wait(*target))?;
            if other.backlog.issued() < *target {
                return Ok(false);
            }
        }
        held.operation.with(|operation| {
            let has_completed = |count| Ok(self.queue.wait(wait(count))? >= count);
            let is_ready = match operation.readiness(&self.queue)? {
                Readiness::Ready => true,
                Readiness::Synchronous => has_completed(self.backlog.issued())?,
                Readiness::After(count) => has_completed(count)?,
                Readiness::NotYet => {
                    std::thread::sleep(RETRY.min(timeout));
                    false
                }
                Readiness::InParts => {
                    // SAFETY: the host's promise lasts until the operation has completed.
                    let issued = unsafe { operation.issue_part(&self.queue, timeout) }?;
                    return Ok(issued == Issued::Rest);
                }
            };
            if is_ready {
                if held.is_marked {
                    self.queue.mark()?;
                }
                // SAFETY: the host's promise lasts until the operation has completed.
                unsafe { operation.issue(&self.queue) }?;
            }
            Ok(is_ready)
        })
    }
}
