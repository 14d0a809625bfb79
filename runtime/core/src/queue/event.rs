//! Events: the outcome of a command, or of something that the application decides.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use super::Scheduler;
use super::completion::{Completion, Milestone, Stage};
use super::dependency::{Dependency, ReadyList};
use crate::callbacks::{self, Scope, Source};
use crate::device::stream::WAIT_SLICE;
use crate::memory::migration::Progress;
use crate::{DeviceKind, Error, ErrorKind, Result, check_not_inherited, check_usable, unattended};

/// How often a waiting thread looks after work that has no thread of its own.
const UNATTENDED_POLL: Duration = Duration::from_micros(200);

/// How far a command has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// Held back on the host. A user event stays here until it is set.
    Queued,
    /// Handed to the device, which may be running it.
    Submitted,
    /// It ran.
    Complete,
    /// It did not run, or its results cannot be trusted.
    Failed(Error),
}

/// When a command of a timed queue passed each stage, on the clock of [`now_ns`](crate::now_ns).
/// The times never decrease from one field to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

/// The outcome of one command. Clones refer to the same event.
#[derive(Clone)]
pub struct Event(Arc<Shared>);

#[derive(Clone)]
pub(super) struct WeakEvent(std::sync::Weak<Shared>);

impl WeakEvent {
    pub(super) fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    pub(super) fn upgrade(&self) -> Option<Event> {
        self.0.upgrade().map(Event)
    }
}

struct Shared {
    completion: Completion<Listener>,
    origin: Origin,
    /// The command's number in its queue.
    sequence: AtomicU64,
    times: std::sync::OnceLock<Times>,
    has_callback: AtomicBool,
}

pub(crate) enum Origin {
    Queue(Arc<Scheduler>),
    Application(Box<Source>),
}

pub(crate) enum Listener {
    Command(Dependency),
    Callback(Box<dyn FnOnce(Result<()>) + Send>),
}

impl Event {
    pub(crate) fn new(origin: Origin) -> Self {
        Self(Arc::new(Shared {
            completion: Completion::new(),
            origin,
            sequence: AtomicU64::new(0),
            times: std::sync::OnceLock::new(),
            has_callback: AtomicBool::new(false),
        }))
    }

    /// How far the command has come. It asks the device, but does not wait.
    pub fn status(&self) -> Status {
        if let Err(error) = self.check_usable() {
            return Status::Failed(error);
        }
        unattended::attend();
        self.poll();
        match self.stage() {
            Stage::Queued => Status::Queued,
            Stage::Submitted { .. } => Status::Submitted,
            Stage::Finished(Ok(())) => Status::Complete,
            Stage::Finished(Err(error)) => Status::Failed(error),
        }
    }

    /// Waits for the command. Returning its failure tells the application, so its queue works again.
    pub fn wait(&self) -> Result<()> {
        self.check_usable()?;
        let outcome = self.await_outcome();
        if let (Err(_), Some(queue)) = (&outcome, self.queue()) {
            queue.take_failure(self.sequence());
        }
        self.callbacks().settle(outcome.is_err());
        outcome
    }

    /// Calls `callback` on the callback thread once the command has been submitted or has failed.
    pub fn on_submitted(&self, callback: impl FnOnce(Result<()>) + Send + 'static) {
        self.add_callback(Milestone::Submitted, Box::new(callback));
    }

    /// Calls `callback` on the callback thread once the command has completed or failed.
    pub fn on_finished(&self, callback: impl FnOnce(Result<()>) + Send + 'static) {
        self.add_callback(Milestone::Finished, Box::new(callback));
    }

    /// The times of a completed command of a timed queue.
    pub fn times(&self) -> Option<Times> {
        let is_complete = self.status() == Status::Complete;
        self.0.times.get().copied().filter(|_| is_complete)
    }

    pub(super) fn downgrade(&self) -> WeakEvent {
        WeakEvent(Arc::downgrade(&self.0))
    }

    pub(super) fn check_usable(&self) -> Result<()> {
        check_not_inherited(self.callbacks().generation, "the event").and_then(|()| check_usable())
    }

    fn is_inherited(&self) -> bool {
        !self.callbacks().generation.is_current()
    }

    fn add_callback(&self, milestone: Milestone, callback: Box<dyn FnOnce(Result<()>) + Send>) {
        if self.is_inherited() {
            return;
        }
        match self.listen(milestone, Listener::Callback(callback)) {
            Some((Listener::Callback(callback), stage)) => {
                self.callbacks().post(move || callback(stage.outcome()));
                self.callbacks().settle(false);
            }
            _ if milestone == Milestone::Finished => {
                self.0.has_callback.store(true, Ordering::Relaxed);
                self.demand();
            }
            _ => {}
        }
    }

    /// Waits for the command, collecting results on this thread, without telling its queue.
    pub(crate) fn await_outcome(&self) -> Result<()> {
        let completion = &self.0.completion;
        while unattended::attend() && self.stage() == Stage::Queued {
            std::thread::sleep(UNATTENDED_POLL);
        }
        let stage = completion.sleep_until(Milestone::Submitted);
        if let (Stage::Submitted { value, .. }, Some(queue)) = (stage, self.queue()) {
            // A device that runs on the host's cores has a better use for them.
            if self.0.has_callback.load(Ordering::Relaxed)
                && queue.stream.device().info().kind != DeviceKind::Cpu
            {
                callbacks::expect();
            }
            while !queue.advance(value, WAIT_SLICE, true) {}
        }
        completion.sleep_until(Milestone::Finished).outcome()
    }

    /// Asks the device about the command, without waiting.
    pub(super) fn poll(&self) {
        if let (Stage::Submitted { value, .. }, Some(queue)) = (self.stage(), self.queue()) {
            queue.advance(value, Duration::ZERO, false);
        }
    }

    pub(super) fn into_progress(self) -> Arc<dyn Progress> {
        self.0
    }

    pub(super) fn from_progress(progress: Arc<dyn Progress>) -> Self {
        let any: Arc<dyn Any + Send + Sync> = progress;
        Self(any.downcast().expect("every transfer is a command"))
    }

    pub(crate) fn stage(&self) -> Stage {
        self.0.completion.stage()
    }

    pub(crate) fn queue(&self) -> Option<&Arc<Scheduler>> {
        match &self.0.origin {
            Origin::Queue(queue) => Some(queue),
            Origin::Application(_) => None,
        }
    }

    fn callbacks(&self) -> &Source {
        match &self.0.origin {
            Origin::Queue(queue) => &queue.callbacks,
            Origin::Application(source) => source,
        }
    }

    pub(crate) fn sequence(&self) -> u64 {
        self.0.sequence.load(Ordering::Relaxed)
    }

    pub(crate) fn set_sequence(&self, sequence: u64) {
        self.0.sequence.store(sequence, Ordering::Relaxed);
    }

    pub(crate) fn set_times(&self, times: Times) {
        let _ = self.0.times.set(times);
    }

    pub(crate) fn listen(
        &self,
        milestone: Milestone,
        listener: Listener,
    ) -> Option<(Listener, Stage)> {
        self.0.completion.listen(milestone, listener)
    }

    /// Has the command's completion noticed at once, although no thread waits for it.
    pub(crate) fn demand(&self) {
        if let Some(queue) = self.queue() {
            queue.demand();
        }
    }

    /// Moves to `stage`. The commands that this releases are left on `ready`.
    pub(crate) fn advance(&self, stage: Stage, ready: &mut ReadyList) -> bool {
        let mut dependants = Vec::new();
        let advanced = self
            .0
            .completion
            .advance(&stage, |listener| match listener {
                Listener::Command(dependency) => dependants.push(dependency),
                Listener::Callback(callback) => {
                    let outcome = stage.outcome();
                    self.callbacks().post(move || callback(outcome));
                }
            });
        for dependency in dependants {
            dependency.resolve(self, &stage, ready);
        }
        advanced
    }
}

impl Progress for Shared {
    fn has_succeeded(&self) -> Option<bool> {
        match self.completion.stage() {
            Stage::Queued
            | Stage::Submitted {
                outcome: Ok(()), ..
            } => None,
            stage => Some(stage.outcome().is_ok()),
        }
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The right to decide an event's outcome. Dropping it undecided fails the event, since nothing
/// could ever release the commands that wait for it.
pub struct UserEvent(Event);

impl UserEvent {
    /// An undecided event.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self::in_scope(Scope::default())
    }

    /// An undecided event whose callbacks belong to `scope`.
    pub fn in_scope(scope: Scope) -> Self {
        Self(Event::new(Origin::Application(Box::new(Source::new(
            scope,
        )))))
    }

    /// The event, for waiting on.
    pub fn event(&self) -> &Event {
        &self.0
    }

    /// Completes or fails the event, and submits what that releases. Only the first call counts.
    pub fn set(&self, outcome: Result<()>) -> Result<()> {
        self.0.check_usable()?;
        let mut ready = ReadyList::default();
        let is_first = self.0.advance(Stage::Finished(outcome), &mut ready);
        ready.run();
        if !is_first {
            let message = "the user event has already been set";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(())
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        if !self.0.is_inherited() && self.0.stage() == Stage::Queued {
            let message = "a user event was released without being set";
            let _ = self.set(Err(Error::new(ErrorKind::Failed, message)));
        }
    }
}
