//! How far a stream has come.
//!
//! An event after every launch would add a third to its cost. So events are recorded only where
//! the host has set a mark or is waiting, and each stands for all the operations before it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use gantry_sdk::release::Activity;
use gantry_sdk::{Result, lock};

use super::copy::Bounces;
use super::graph::UnfinishedGraphs;
use crate::context::{Event, Stream};

const MAX_SPARE_EVENTS: usize = 256;

/// The streams of one GPU's queues.
#[derive(Default)]
pub(crate) struct Streams(Mutex<Vec<Weak<Tracked>>>);

/// A stream, and what is known of its operations.
pub(super) struct Tracked {
    pub(super) stream: Stream,
    pub(super) progress: Mutex<Progress>,
}

impl Streams {
    pub(super) fn track(&self, stream: Stream) -> Arc<Tracked> {
        let progress = Mutex::default();
        let tracked = Arc::new(Tracked { stream, progress });
        let mut streams = lock(&self.0);
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&tracked));
        tracked
    }

    fn all(&self) -> Vec<Arc<Tracked>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).collect()
    }

    pub(crate) fn activity(&self) -> Activity {
        let activities = self.all().into_iter().map(|stream| stream.activity());
        activities.max().unwrap_or(Activity::Idle)
    }

    /// How many operations are known to have completed, in all streams together.
    pub(super) fn completed(&self) -> Result<u64> {
        let count = |stream: Arc<Tracked>| {
            let mut progress = lock(&stream.progress);
            progress.refresh().map(|()| progress.completed)
        };
        self.all().into_iter().map(count).sum()
    }
}

impl Tracked {
    pub(super) fn has_unfinished(&self) -> bool {
        let progress = lock(&self.progress);
        progress.completed < progress.submitted
    }

    pub(super) fn activity(&self) -> Activity {
        let progress = lock(&self.progress);
        // A stream that has failed runs nothing more.
        if progress.completed == progress.submitted || self.stream.is_idle().unwrap_or(true) {
            Activity::Idle
        } else if progress.completed < progress.last_waiting {
            Activity::MayWait
        } else {
            Activity::Busy
        }
    }
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) submitted: u64,
    pub(super) completed: u64,
    /// The number of the last launch that may wait for the host.
    pub(super) last_waiting: u64,
    pub(super) bounces: Bounces,
    pub(super) graphs: UnfinishedGraphs,
    /// Events that have not been seen to pass, each with the number of operations before it.
    marks: VecDeque<(u64, Arc<Event>)>,
    spare: Vec<Arc<Event>>,
}

impl Progress {
    /// The first event that passes after `target` operations, and how many it stands for.
    pub(super) fn mark_after(&self, target: u64) -> Option<(u64, Arc<Event>)> {
        let index = self.marks.partition_point(|(count, _)| *count < target);
        self.marks.get(index).cloned()
    }

    /// As [`Self::mark_after`], recording an event now if there is none.
    pub(super) fn ensure_mark(&mut self, stream: &Stream, target: u64) -> Result<Arc<Event>> {
        if let Some((_, event)) = self.mark_after(target) {
            return Ok(event);
        }
        let event = match self.spare.pop() {
            Some(event) => event,
            None => Arc::new(Event::new(stream.context, false)?),
        };
        stream.record(&event)?;
        self.marks.push_back((self.submitted, Arc::clone(&event)));
        Ok(event)
    }

    pub(super) fn note_completed(&mut self, count: u64) {
        self.bounces.complete(count);
        self.completed = self.completed.max(count);
        while let Some((_, event)) = self.marks.pop_front_if(|(before, _)| *before <= count) {
            // An event that a waiter still holds must not be recorded again.
            if Arc::strong_count(&event) == 1 && self.spare.len() < MAX_SPARE_EVENTS {
                self.spare.push(event);
            }
        }
    }

    /// Takes note of every event that has passed.
    pub(super) fn refresh(&mut self) -> Result<()> {
        // Events pass in order, and each question costs a microsecond.
        let mut unknown = self.marks.len();
        while unknown > 0 {
            let middle = unknown / 2;
            let (count, event) = &self.marks[middle];
            if event.has_passed()? {
                let before = self.marks.len();
                self.note_completed(*count);
                unknown = unknown.saturating_sub(before - self.marks.len());
            } else {
                unknown = middle;
            }
        }
        Ok(())
    }
}
