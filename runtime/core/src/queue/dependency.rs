//! The edges of the command graph.

use std::sync::Arc;

use super::Scheduler;
use crate::event::Listener;
use crate::event::completion::{Milestone, Stage};
use crate::sync::Mutex;
use crate::{Error, Event};

/// Queues that may have something to do. Working through a list, where a call would do, keeps a
/// chain of a million commands off the stack.
#[derive(Default)]
pub(crate) struct Agenda {
    queues: Vec<Arc<Scheduler>>,
}

impl Agenda {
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

/// A point in another stream of the same device, which the device itself waits for.
pub(super) struct Fence {
    pub(super) queue: Arc<Scheduler>,
    pub(super) ticket: u64,
}

impl Fence {
    pub(super) fn is_reached(&self) -> bool {
        self.queue.stream.completed() >= self.ticket
    }
}

/// Holds one command back until its dependencies are met, or one of them has failed. Even then a
/// marker keeps its place behind the earlier commands, since later markers let it stand for those.
pub(super) struct Hold {
    /// The held command's own event.
    event: Event,
    state: Mutex<HoldState>,
}

#[derive(Default)]
struct HoldState {
    unmet: usize,
    /// How many of the unmet dependencies are for the order alone.
    still_ahead: usize,
    failure: Option<Error>,
    fences: Vec<Fence>,
}

impl HoldState {
    fn is_open(&self) -> bool {
        self.unmet == 0 || (self.failure.is_some() && self.still_ahead == 0)
    }
}

/// One command's wait for one event.
pub(crate) struct Dependency {
    hold: Arc<Hold>,
    /// False where only the order matters.
    passes_failure: bool,
}

impl Hold {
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
            Stage::Submitted { fate, .. } => fate.is_ok() && is_in(queue, event),
            Stage::Finished(outcome) => outcome.is_ok(),
        }
    }

    /// Adds a dependency, before the command is in its queue. Returns true if that needs the host
    /// to notice the event's completion.
    pub(super) fn add(self: &Arc<Self>, event: &Event, passes_failure: bool) -> bool {
        let device_keeps_order = match (self.event.queue(), event.queue()) {
            (Some(ours), Some(theirs)) => {
                let can_wait = ours.device().hooks().queue_wait.is_some();
                Arc::ptr_eq(ours, theirs) || (can_wait && ours.device() == theirs.device())
            }
            _ => false,
        };
        let milestone = match device_keeps_order {
            true => Milestone::Submitted,
            false => Milestone::Finished,
        };
        let mut state = self.state.lock();
        state.unmet += 1;
        state.still_ahead += usize::from(!passes_failure);
        drop(state);
        let dependency = Dependency {
            hold: Arc::clone(self),
            passes_failure,
        };
        match event.listen(milestone, Listener::Command(dependency)) {
            Some((_, stage)) => {
                self.meet(event, &stage, passes_failure);
                false
            }
            None => !device_keeps_order,
        }
    }

    /// Returns true if this opened the hold.
    fn meet(&self, event: &Event, stage: &Stage, passes_failure: bool) -> bool {
        let mut state = self.state.lock();
        let was_open = state.is_open();
        state.unmet -= 1;
        state.still_ahead -= usize::from(!passes_failure);
        if let Err(error) = stage.fate() {
            if passes_failure && state.failure.is_none() {
                state.failure = Some(error.for_dependant());
            }
        } else if let (Stage::Submitted { ticket, .. }, Some(queue)) = (stage, event.queue())
            && !is_in(queue, &self.event)
        {
            state.fences.push(Fence {
                queue: Arc::clone(queue),
                ticket: *ticket,
            });
        }
        !was_open && state.is_open()
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.lock().is_open()
    }

    /// What an open hold has learnt: the fences to wait for, or why the command must fail.
    pub(super) fn take_verdict(&self) -> Result<Vec<Fence>, Error> {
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
    pub(crate) fn resolve(self, event: &Event, stage: &Stage, agenda: &mut Agenda) {
        let held = &self.hold.event;
        if self.hold.meet(event, stage, self.passes_failure)
            && let Some(queue) = held.queue()
        {
            queue.unpark(held);
            agenda.add(queue);
        }
    }
}
