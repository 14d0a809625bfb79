//! When each timed operation ran.

use std::collections::VecDeque;

use gantry_sdk::{Error, Result, os};

use crate::context::{Event, Stream};

const MAX_SPARE_EVENTS: usize = 256;

/// The events around each timed operation.
#[derive(Default)]
pub(super) struct Timeline {
    /// An event whose time on the host's clock is known. It moves forwards, since the driver gives
    /// intervals in single precision. Without one, only durations are known.
    anchor: Option<(Event, u64)>,
    pending: VecDeque<(u64, Event, Event)>,
    /// The number, start and end of the operation that was last asked about.
    latest: (u64, u64, u64),
    spare: Vec<Event>,
}

impl Timeline {
    pub(super) fn anchored(stream: &Stream) -> Result<Self> {
        let event = Event::new(stream.context, true)?;
        stream.record(&event)?;
        event.synchronize()?;
        Ok(Self {
            anchor: Some((event, os::now_ns())),
            ..Self::default()
        })
    }

    pub(super) fn take_event(&mut self, stream: &Stream) -> Result<Event> {
        (self.spare.pop()).map_or_else(|| Event::new(stream.context, true), Ok)
    }

    pub(super) fn push(&mut self, operation: u64, start: Event, end: Event) {
        self.pending.push_back((operation, start, end));
    }

    pub(super) fn times(&mut self, operation: u64) -> Result<(u64, u64)> {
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
