//! The edges of the command graph.

use std::sync::Arc;

use super::Scheduler;
use super::completion::{Milestone, Stage};
use super::event::Listener;
use crate::sync::Mutex;
use crate::{Error, Event};

/// Queues that may have something to do. Working through a list, where a call would do, keeps a
/// chain of a million commands off the stack.
#[derive(Default)]
pub(crate) struct ReadyList {
    queues: Vec<Arc<Scheduler>>,
}

impl ReadyList {
    fn add(&mut self, queue: &Arc<Scheduler>) {
        if !self
            .queues
            .last()
            .is_some_and(|last| Arc::ptr_eq(last, queue))
        {
            self.queues.push(Arc::clone(queue));
        }
    }

    pub(crate) fn run(mut self) {
        while let Some(queue) = self.queues.pop() {
            queue.step(&mut self);
        }
    }
}

/// Most commands wait for at most one other queue.
pub(super) type Fences = smallvec::SmallVec<[Fence; 1]>;

/// A point in another stream of the same device, which the device itself waits for.
pub(super) struct Fence {
    pub(super) queue: Arc<Scheduler>,
    pub(super) value: u64,
}

impl Fence {
    pub(super) fn is_reached(&self) -> bool {
        self.queue.stream.completed() >= self.value
    }
}

/// Holds one command back until its dependencies are met, or one of them has failed. Even then a
/// marker keeps its place behind the earlier commands, since later markers let it stand for those.
pub(super) struct PendingDependencies {
    /// The held command's own event.
    event: Event,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    unmet: usize,
    /// How many of the unmet dependencies are for the order alone.
    still_ahead: usize,
    failure: Option<Error>,
    fences: Fences,
}

impl State {
    fn is_open(&self) -> bool {
        self.unmet == 0 || (self.failure.is_some() && self.still_ahead == 0)
    }
}

/// One command's wait for one event.
pub(crate) struct Dependency {
    pending: Arc<PendingDependencies>,
    relation: Relation,
}

/// What the failure of an event means for a command that waits for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    /// Nothing: only the order matters.
    Follows,
    /// The command fails as a dependant.
    DependsOn,
    /// The event is a transfer on the command's behalf, so the failure is the command's own.
    Includes,
}

impl PendingDependencies {
    pub(super) fn new(event: &Event) -> Arc<Self> {
        Arc::new(Self {
            event: event.clone(),
            state: Mutex::default(),
        })
    }

    /// Whether a command of `queue` need not wait for `event` at all.
    pub(super) fn is_met(queue: &Arc<Scheduler>, event: &Event) -> bool {
        match event.stage() {
            Stage::Queued => false,
            Stage::Submitted { outcome, .. } => outcome.is_ok() && is_in(queue, event),
            Stage::Finished(outcome) => outcome.is_ok(),
        }
    }

    /// Adds a dependency, before the command is in its queue. Returns true if that needs the host
    /// to notice the event's completion.
    pub(super) fn add(self: &Arc<Self>, event: &Event, relation: Relation) -> bool {
        let device_keeps_order = match (self.event.queue(), event.queue()) {
            (Some(ours), Some(theirs)) => {
                let can_wait = ours.device().hooks().queue_wait.is_some();
                Arc::ptr_eq(ours, theirs) || (can_wait && ours.device() == theirs.device())
            }
            _ => false,
        };
        let milestone = if device_keeps_order {
            Milestone::Submitted
        } else {
            Milestone::Finished
        };
        let mut state = self.state.lock();
        state.unmet += 1;
        state.still_ahead += usize::from(relation == Relation::Follows);
        drop(state);
        let dependency = Dependency {
            pending: Arc::clone(self),
            relation,
        };
        match event.listen(milestone, Listener::Command(dependency)) {
            Some((_, stage)) => {
                self.meet(event, &stage, relation);
                false
            }
            None => !device_keeps_order,
        }
    }

    /// Returns true if this opened the pending.
    fn meet(&self, event: &Event, stage: &Stage, relation: Relation) -> bool {
        let mut state = self.state.lock();
        let was_open = state.is_open();
        state.unmet -= 1;
        state.still_ahead -= usize::from(relation == Relation::Follows);
        if let Err(error) = stage.outcome() {
            let failure = match relation {
                Relation::Follows => None,
                Relation::DependsOn => Some(error.for_dependant()),
                Relation::Includes => Some(error),
            };
            state.failure = state.failure.take().or(failure);
        } else if let (Stage::Submitted { value, .. }, Some(queue)) = (stage, event.queue())
            && !is_in(queue, &self.event)
        {
            state.fences.push(Fence {
                queue: Arc::clone(queue),
                value: *value,
            });
        }
        !was_open && state.is_open()
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.lock().is_open()
    }

    /// What a released command has to know: the fences to wait for, or why the command must fail.
    pub(super) fn take_verdict(&self) -> Result<Fences, Error> {
        let mut state = self.state.lock();
        match &state.failure {
            Some(error) => Err(error.clone()),
            None => Ok(std::mem::take(&mut state.fences)),
        }
    }
}

pub(super) fn is_in(queue: &Arc<Scheduler>, event: &Event) -> bool {
    event.queue().is_some_and(|own| Arc::ptr_eq(own, queue))
}

impl Dependency {
    /// Notes that `event` has reached `stage`.
    pub(crate) fn resolve(self, event: &Event, stage: &Stage, ready: &mut ReadyList) {
        let held = &self.pending.event;
        if self.pending.meet(event, stage, self.relation)
            && let Some(queue) = held.queue()
        {
            queue.unpark(held);
            ready.add(queue);
        }
    }
}
