//! A submission thread, for a queue whose driver sometimes waits inside a call.
//!
//! Many drivers finish a copy of ordinary host memory inside the call, after the queue's earlier
//! work. Most also wait when their own queue is full. [`Submitter`] wraps such a queue, so that its
//! hooks return at once:
//!
//! - An operation that is [`Readiness::Ready`] is issued inside its hook, on the caller's thread.
//! - Any other is held, and so is everything behind it. The submission thread issues each in turn.
//! - A thread that waits for a held operation issues it itself, if the submission thread has not
//!   begun to. A blocking copy therefore involves no second thread.
//! - An operation may go to the driver [in parts](Readiness::InParts). The hook issues the first, and
//!   the rest is held.
//!
//! A held operation has been accepted, so its failure loses the device. Refuse what you can in
//! [`DriverQueue::check`].

mod backlog;
mod burst;
mod held;
mod issuer;
mod operation;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gantry_abi::GantryCopy;

use crate::host::WorkGate;
use crate::{Error, Fill, Launch, Queue, Result, Wait};
use burst::Burst;
use held::{Held, HeldOperation};
use issuer::Issuer;
pub use operation::{Issue, Operation};

/// A queue whose hooks may wait, and that can tell when they would.
pub trait DriverQueue: Queue<Kernel: Sync> + Sized + 'static {
    /// Set this if a launch takes the driver microseconds. The submission thread then takes over
    /// long runs of launches, so that the driver's time overlaps with the application's.
    const OFFLOADS_BURSTS: bool = false;

    /// Whether the hook for `operation`, which is next, would wait. An error fails the operation.
    fn readiness(&self, operation: &Operation<'_, Self>) -> Result<Readiness>;

    /// Refuses an operation that is about to be held, and whose hook would fail. It may be called
    /// while another thread issues earlier operations.
    fn check(&self, _operation: &Operation<'_, Self>) -> Result<()> {
        Ok(())
    }

    /// Issues the next part of an operation that is [`Readiness::InParts`], if the driver can take
    /// it within `timeout`. The call is repeated for that operation until it has been added.
    ///
    /// # Safety
    ///
    /// The promise that the host makes for the operation's hook.
    unsafe fn issue_part(
        &self,
        _operation: &Operation<'_, Self>,
        _timeout: Duration,
    ) -> Result<Issued> {
        Err(Error::failed("issue_part is not implemented"))
    }
}

/// What one attempt has given to the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Issued {
    /// Nothing: the driver is not ready.
    Nothing,
    /// A part of the operation, which more will follow.
    Part,
    /// All that was left. The operation has been added, as if by its hook.
    Rest,
}

/// What the hook for an operation would do if it were called now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// It would return at once.
    Ready,
    /// It would wait for all earlier operations, and then perform this one on the calling thread.
    Synchronous,
    /// It would wait until this many of the queue's operations have completed.
    After(u64),
    /// It would wait for something else. The question is repeated shortly.
    NotYet,
    /// It would issue several parts, and wait between them. [`DriverQueue::issue_part`] is called in
    /// its place. Only for a queue without [`Queue::CAN_MARK`].
    InParts,
}

/// A [`Queue`] whose hooks never wait, made from one whose hooks may.
pub struct Submitter<Q: DriverQueue> {
    issuer: Arc<Issuer<Q>>,
    burst: Burst,
    /// The host has set a mark, which is issued together with the next operation.
    has_mark: AtomicBool,
}

impl<Q: DriverQueue> Submitter<Q> {
    /// Wraps an empty queue. No thread is started until an operation is held.
    pub fn new(queue: Q, gate: WorkGate) -> Self {
        Self {
            issuer: Arc::new(Issuer::new(queue, gate)),
            burst: Burst::default(),
            has_mark: AtomicBool::new(false),
        }
    }

    /// The queue that it wraps.
    pub fn inner(&self) -> &Q {
        &self.issuer.queue
    }

    /// Whether a held operation has yet to reach the queue that it wraps.
    pub fn holds_operations(&self) -> bool {
        !self.issuer.backlog.is_empty()
    }

    /// Adds an operation of an extension. It keeps its place among the others.
    ///
    /// # Safety
    ///
    /// The promise that the host makes for the operation's hook.
    pub unsafe fn add_shared<T>(&self, operation: &Arc<T>) -> Result<()>
    where
        T: Issue<Q> + Send + Sync + 'static,
    {
        self.burst.end();
        let keep = || HeldOperation::Shared(Arc::<T>::clone(operation));
        // SAFETY: the caller's promise.
        unsafe { self.add(&**operation, true, keep) }
    }

    /// Issues an operation now if that takes no waiting, and otherwise holds what `keep` returns.
    ///
    /// # Safety
    ///
    /// The promise that the host makes for the operation's hook.
    unsafe fn add(
        &self,
        operation: &impl Issue<Q>,
        may_issue: bool,
        keep: impl FnOnce() -> HeldOperation<Q>,
    ) -> Result<()> {
        let is_marked = self.has_mark.load(Ordering::Relaxed);
        let issued = if may_issue && !self.holds_operations() {
            // SAFETY: the caller's promise.
            unsafe { self.issue_without_waiting(operation, is_marked) }?
        } else {
            Issued::Nothing
        };
        let hold = || {
            let held = Held {
                is_marked,
                operation: keep(),
            };
            self.issuer.hold(held, operation.is_awaited())
        };
        match issued {
            Issued::Rest => self.issuer.backlog.count_issued_at_once(),
            // The part that is running cannot be taken back.
            Issued::Part => hold().map_err(Error::hung)?,
            Issued::Nothing => operation.check(self.inner()).and_then(|()| hold())?,
        }
        self.has_mark.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// # Safety
    ///
    /// The promise that the host makes for the operation's hook.
    unsafe fn issue_without_waiting(
        &self,
        operation: &impl Issue<Q>,
        is_marked: bool,
    ) -> Result<Issued> {
        let has_completed = |count| Ok(self.inner().wait(Wait::poll(count))? >= count);
        let is_quick = match operation.readiness(self.inner())? {
            Readiness::Ready => true,
            Readiness::After(count) => has_completed(count)?,
            Readiness::Synchronous if operation.is_awaited() || operation.is_small() => {
                has_completed(self.issuer.backlog.issued())?
            }
            Readiness::Synchronous | Readiness::NotYet => false,
            Readiness::InParts => {
                // SAFETY: the caller's promise.
                return unsafe { operation.issue_part(self.inner(), Duration::ZERO) };
            }
        };
        if !is_quick {
            return Ok(Issued::Nothing);
        }
        if is_marked {
            self.inner().mark()?;
        }
        // SAFETY: the caller's promise.
        unsafe { operation.issue(self.inner()) }.map(|()| Issued::Rest)
    }
}

impl<Q: DriverQueue> Queue for Submitter<Q> {
    type Kernel = Q::Kernel;

    const CAN_FILL: bool = Q::CAN_FILL;
    const CAN_WAIT_FOR: bool = Q::CAN_WAIT_FOR;
    const CAN_TIME: bool = Q::CAN_TIME;
    const CAN_MARK: bool = Q::CAN_MARK;
    const CAN_LIMIT: bool = Q::CAN_LIMIT;

    unsafe fn run(&self, kernel: &Q::Kernel, launch: &Launch<'_>) -> Result<()> {
        let is_offloaded =
            Q::OFFLOADS_BURSTS && self.burst.begin_launch() && self.issuer.keep_thread_awake();
        // SAFETY: the host's promise, which covers the kernel until the launch has completed.
        let added = unsafe {
            let keep = || HeldOperation::run(kernel, launch);
            self.add(&Operation::Run(kernel, launch), !is_offloaded, keep)
        };
        if Q::OFFLOADS_BURSTS {
            self.burst.end_launch();
        }
        added
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        self.burst.end();
        // SAFETY: the host's promise.
        unsafe { self.add(&Operation::Copy(copy), true, || HeldOperation::Copy(*copy)) }
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        self.burst.end();
        // SAFETY: the host's promise.
        unsafe { self.add(&Operation::Fill(fill), true, || HeldOperation::fill(fill)) }
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        self.burst.end();
        let may_issue = other.issuer.backlog.issued() >= target;
        let keep = || HeldOperation::WaitFor(Arc::clone(&other.issuer), target);
        // SAFETY: this operation names no memory.
        unsafe { self.add(&Operation::WaitFor(other.inner(), target), may_issue, keep) }
    }

    fn mark(&self) -> Result<()> {
        self.has_mark.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        if wait.may_work {
            self.burst.end();
        }
        if self.issuer.backlog.issued() >= wait.target {
            return self.inner().wait(wait);
        }
        let timeout = self.issuer.await_issue(wait)?;
        match self.issuer.backlog.issued() {
            issued if issued < wait.target => self.inner().wait(Wait::poll(issued)),
            _ => self.inner().wait(Wait { timeout, ..wait }),
        }
    }

    fn timing(&self, operation: u64) -> Result<(u64, u64)> {
        self.inner().timing(operation)
    }

    fn limit(&self, units: Range<u32>) -> Result<()> {
        self.inner().limit(units)
    }
}

impl<Q: DriverQueue> Drop for Submitter<Q> {
    fn drop(&mut self) {
        self.issuer.end_thread();
    }
}
