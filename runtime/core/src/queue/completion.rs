//! An event's stages, and those who wait for them. The loom models compile this very file.

use crate::error::Result;
use crate::sync::{Condvar, Mutex};

/// How far a command has come. It only moves forwards, and may skip a stage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Held back on the host.
    Queued,
    /// Its place in its stream is fixed: it ends when the stream's timeline, which counts completed
    /// operations, reaches `value`.
    Submitted {
        value: u64,
        outcome: Result<()>,
    },
    Finished(Result<()>),
}

/// The stage that a listener or a waiter is after.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Milestone {
    Submitted,
    Finished,
}

impl Stage {
    pub(crate) fn has_reached(&self, milestone: Milestone) -> bool {
        match self {
            Self::Queued => false,
            Self::Submitted { .. } => milestone == Milestone::Submitted,
            Self::Finished(_) => true,
        }
    }

    /// The outcome, as far as it is known.
    pub(crate) fn outcome(&self) -> Result<()> {
        match self {
            Self::Queued => Ok(()),
            Self::Submitted { outcome, .. } | Self::Finished(outcome) => outcome.clone(),
        }
    }
}

/// Listeners are only stored and handed back, so that they run with no lock held.
pub(crate) struct Completion<Listener> {
    state: Mutex<State<Listener>>,
    advanced: Condvar,
}

struct State<Listener> {
    stage: Stage,
    listeners: Vec<(Milestone, Listener)>,
    has_sleepers: bool,
}

impl<Listener> Completion<Listener> {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::new(State {
                stage: Stage::Queued,
                listeners: Vec::new(),
                has_sleepers: false,
            }),
            advanced: Condvar::new(),
        }
    }

    pub(crate) fn stage(&self) -> Stage {
        self.state.lock().stage.clone()
    }

    /// Stores `listener`, or returns it with the stage if the milestone has been reached.
    pub(crate) fn listen(
        &self,
        milestone: Milestone,
        listener: Listener,
    ) -> Option<(Listener, Stage)> {
        let mut state = self.state.lock();
        if state.stage.has_reached(milestone) {
            return Some((listener, state.stage.clone()));
        }
        state.listeners.push((milestone, listener));
        None
    }

    /// Moves to `stage` and passes the listeners that are now due to `hand_over`, before any waiter
    /// can see the change. Returns false, and does nothing, if the event had already finished.
    pub(crate) fn advance(&self, stage: &Stage, mut hand_over: impl FnMut(Listener)) -> bool {
        let mut state = self.state.lock();
        if state.stage.has_reached(Milestone::Finished) {
            return false;
        }
        state.stage = stage.clone();
        let is_due = |(milestone, _): &mut (Milestone, Listener)| stage.has_reached(*milestone);
        for (_, listener) in state.listeners.extract_if(.., is_due) {
            hand_over(listener);
        }
        // Notifying costs a system call even when nobody sleeps.
        if std::mem::take(&mut state.has_sleepers) {
            self.advanced.notify_all();
        }
        true
    }

    /// Sleeps until `milestone`, and returns the stage then.
    pub(crate) fn sleep_until(&self, milestone: Milestone) -> Stage {
        let mut state = self.state.lock();
        while !state.stage.has_reached(milestone) {
            state.has_sleepers = true;
            state = self.advanced.wait(state);
        }
        state.stage.clone()
    }
}
