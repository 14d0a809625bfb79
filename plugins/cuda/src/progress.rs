//! How far a stream has come, and when each operation ran.
//!
//! An event after every launch would add a third to its cost. So events are recorded only where
//! the host has set a mark or is waiting, and each stands for all the operations before it.

use std::collections::VecDeque;
use std::sync::Arc;

use gantry_sdk::{Error, Result, os};

use crate::context::{Event, Stream};

const MAX_SPARE_EVENTS: usize = 256;

#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) submitted: u64,
    pub(crate) completed: u64,
    /// Events that have not been seen to pass, each with the number of operations before it.
    marks: VecDeque<(u64, Arc<Event>)>,
    spare: Vec<Arc<Event>>,
}

impl Progress {
    /// The first event that passes after `target` operations, and how many it stands for.
    pub(crate) fn mark_after(&self, target: u64) -> Option<(u64, Arc<Event>)> {
        let index = self.marks.partition_point(|(count, _)| *count < target);
        self.marks.get(index).cloned()
    }

    /// As [`Self::mark_after`], recording an event now if there is none.
    pub(crate) fn ensure_mark(&mut self, stream: &Stream, target: u64) -> Result<Arc<Event>> {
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

    pub(crate) fn note_completed(&mut self, count: u64) {
        self.completed = self.completed.max(count);
        while let Some((_, event)) = self.marks.pop_front_if(|(before, _)| *before <= count) {
            // An event that a waiter still holds must not be recorded again.
            if Arc::strong_count(&event) == 1 && self.spare.len() < MAX_SPARE_EVENTS {
                self.spare.push(event);
            }
        }
    }

    /// Takes note of every event that has passed.
    pub(crate) fn refresh(&mut self) -> Result<()> {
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

/// The events around each timed operation.
#[derive(Default)]
pub(crate) struct Timeline {
    /// An event whose time on the host's clock is known. It moves forwards, since the driver gives
    /// intervals in single precision. Without one, only durations are known.
    anchor: Option<(Event, u64)>,
    pending: VecDeque<(u64, Event, Event)>,
    /// The number, start and end of the operation that was last asked about.
    latest: (u64, u64, u64),
    spare: Vec<Event>,
}

impl Timeline {
    pub(crate) fn anchored(stream: &Stream) -> Result<Self> {
        let event = Event::new(stream.context, true)?;
        stream.record(&event)?;
        event.synchronize()?;
        Ok(Self {
            anchor: Some((event, os::now_ns())),
            ..Self::default()
        })
    }

    pub(crate) fn take_event(&mut self, stream: &Stream) -> Result<Event> {
        (self.spare.pop()).map_or_else(|| Event::new(stream.context, true), Ok)
    }

    pub(crate) fn push(&mut self, operation: u64, start: Event, end: Event) {
        self.pending.push_back((operation, start, end));
    }

    pub(crate) fn times(&mut self, operation: u64) -> Result<(u64, u64)> {
        while let Some((number, start, end)) = self
            .pending
            .pop_front_if(|(number, ..)| *number <= operation)
        {
            end.synchronize()?;
            let duration = end.nanoseconds_since(&start)?;
            let Some(anchor) = &mut self.anchor else {
                self.latest = (number, 0, duration);
                continue;
            };
            let started = anchor.1 + start.nanoseconds_since(&anchor.0)?;
            // The device's clock may run ahead of the host's.
            let ended = (started + duration).min(os::now_ns());
            let started = ended.saturating_sub(duration).max(anchor.1).min(ended);
            self.latest = (number, started, ended);
            let (old_anchor, _) = std::mem::replace(anchor, (end, ended));
            if self.spare.len() < MAX_SPARE_EVENTS {
                self.spare.extend([start, old_anchor]);
            }
        }
        match self.latest {
            (number, started, ended) if number == operation => Ok((started, ended)),
            _ => Err(Error::failed("the operation was not timed")),
        }
    }
}
