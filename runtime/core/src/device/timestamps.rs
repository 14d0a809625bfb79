//! The operations of a traced stream, kept until their times are known.
//!
//! A plugin gives each operation's times once, in order. So in a traced stream this module
//! asks, and a timed queue gets its times from here.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering};

use gantry_trace::{Kind, Record, Track};

use super::activity::{Activity, name_of_copy};
use crate::{Device, now_ns};

pub(super) struct Timestamps {
    track: Track,
    unfinished: VecDeque<Pending>,
    is_queue_timed: bool,
    /// The number, start and end of the recorded operations that the queue will ask about.
    times: VecDeque<(u64, u64, u64)>,
    latest_end_ns: u64,
}

struct Pending {
    operation: u64,
    submitted_ns: u64,
    is_timed: bool,
    /// The kind, name and bytes of its record. A wait has none.
    subject: Option<(Kind, String, u64)>,
    detail: String,
}

impl Timestamps {
    pub(super) fn new(device: Device, is_queue_timed: bool) -> Self {
        static QUEUES: AtomicU32 = AtomicU32::new(0);
        Self {
            track: Track::Queue {
                number: QUEUES.fetch_add(1, Ordering::Relaxed),
                device: device.to_string(),
            },
            unfinished: VecDeque::new(),
            is_queue_timed,
            times: VecDeque::new(),
            latest_end_ns: 0,
        }
    }

    /// Called before the hook, since another thread may see the operation end before that returns.
    pub(super) fn expect(&mut self, operation: u64, activity: Activity<'_>) {
        // An entry of this number was left by a hook that failed.
        self.unfinished
            .pop_back_if(|entry| entry.operation == operation);
        let subject = match activity {
            Activity::Launch { kernel, .. } => Some((Kind::Kernel, kernel, 0)),
            Activity::Graph { .. } => Some((Kind::Kernel, "graph", 0)),
            Activity::Copy { direction, bytes } => {
                Some((Kind::Transfer, name_of_copy(direction), bytes))
            }
            Activity::Fill { bytes } => Some((Kind::Transfer, "fill", bytes)),
            Activity::WaitForQueue => None,
        };
        if let Some((Kind::Kernel, name, _)) = subject {
            gantry_trace::write_moment(Kind::Submission, self.track.clone(), name);
        }
        self.unfinished.push_back(Pending {
            operation,
            submitted_ns: now_ns(),
            is_timed: self.is_queue_timed
                || matches!(activity, Activity::Launch { is_timed: true, .. }),
            subject: subject.map(|(kind, name, bytes)| (kind, name.to_owned(), bytes)),
            detail: match activity {
                Activity::Launch { detail, .. } => detail.to_string(),
                _ => String::new(),
            },
        });
    }

    /// Records the operations up to `completed`, with the times that `ask` gives for each.
    pub(super) fn settle(&mut self, completed: u64, ask: impl Fn(u64) -> Option<(u64, u64)>) {
        let has_ended = |entry: &mut Pending| entry.operation <= completed;
        while let Some(entry) = self.unfinished.pop_front_if(has_ended) {
            let (start, end) = ask(entry.operation).unwrap_or((entry.submitted_ns, now_ns()));
            if entry.is_timed {
                self.times.push_back((entry.operation, start, end));
            }
            // Spans of one track must not overlap.
            let start_ns = start.max(self.latest_end_ns);
            self.latest_end_ns = end.max(start_ns);
            if let Some((kind, name, bytes)) = entry.subject {
                gantry_trace::write(&Record {
                    kind,
                    process: std::process::id(),
                    track: self.track.clone(),
                    start_ns,
                    end_ns: self.latest_end_ns,
                    bytes,
                    detail: entry.detail.into(),
                    name: name.into(),
                });
            }
        }
    }

    /// The times of a recorded operation. Those of earlier ones are dropped.
    pub(super) fn times(&mut self, operation: u64) -> Option<(u64, u64)> {
        let times = &mut self.times;
        while times.pop_front_if(|known| known.0 < operation).is_some() {}
        times.front().map(|&(_, start, end)| (start, end))
    }
}
