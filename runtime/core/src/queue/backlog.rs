//! The commands of one queue that have not finished. Nothing here calls a plugin or blocks.

use std::collections::{BTreeMap, TryReserveError, VecDeque};
use std::sync::Arc;

use smallvec::SmallVec;

use super::completion::Stage;
use super::dependency::{Fences, PendingDependencies, Relation};
use crate::work::{Staging, TimedLaunches};
use crate::{Command, Error, Event, Times};

/// How many commands each list keeps room for, once a burst has passed.
const KEPT_ROOM: usize = 256;

/// The most commands that are retired at once, so that retiring needs little memory.
const MAX_RETIRED: usize = 256;

/// A command moves from list to list, and is too large to be copied each time.
type Entry = Box<Accepted>;

/// An accepted command.
pub(super) struct Accepted {
    pub(super) event: Event,
    pub(super) command: Command,
    pub(super) pending: Option<Arc<PendingDependencies>>,
    /// Why it fails, once that is known.
    pub(super) failure: Option<Error>,
    /// The stream's operation count before and after it was submitted.
    pub(super) timeline: (u64, u64),
    /// In an out-of-order queue, a barrier was unfinished when it came.
    pub(super) follows_barrier: bool,
    pub(super) fences: Fences,
    /// The transfers that bring its buffers to the device; `None` until its turn has come.
    pub(super) transfers: Option<Vec<Event>>,
    pub(super) staging: Staging,
    pub(super) timed: TimedLaunches,
    pub(super) times: Times,
}

impl Accepted {
    /// Adds the fences of the dependencies that have been met. An error is why the command must fail.
    pub(super) fn take_fences(&mut self) -> Result<(), Error> {
        if let Some(pending) = &self.pending {
            self.fences.extend(pending.take_verdict()?);
        }
        Ok(())
    }

    /// Whether a command of an out-of-order queue, at its submission, has nothing left to wait for.
    pub(super) fn is_independent(&self) -> bool {
        let has_finished = |event: &Event| matches!(event.stage(), Stage::Finished(_));
        self.command.operations.len() == 1
            && !self.command.order.after_earlier
            && !self.follows_barrier
            && self.fences.is_empty()
            && self.command.wait_for.iter().all(has_finished)
    }

    pub(super) fn is_ready(&self) -> bool {
        self.failure.is_some()
            || self
                .pending
                .as_ref()
                .is_none_or(|pending| pending.is_open())
    }
}

/// A failure that the application has not heard of.
struct Unreported {
    error: Error,
    /// The earliest command that it concerns.
    sequence: u64,
}

/// What `finish` has to wait for.
pub(super) struct Unfinished {
    pub(super) events: SmallVec<[Event; 1]>,
    pub(super) newest: u64,
    /// The application already knows of any failure of a command before this one.
    pub(super) reported_before: u64,
}

/// A command passes through these lists from top to bottom.
#[derive(Default)]
pub(super) struct Backlog {
    out_of_order: bool,
    /// Commands of an out-of-order queue that are held back, by sequence number.
    parked: BTreeMap<u64, Entry>,
    /// Commands in the order in which they will be submitted.
    waiting: VecDeque<Entry>,
    /// The command that some thread is submitting. That thread also submits the rest.
    pub(super) submitting: Option<Event>,
    pub(super) in_flight: VecDeque<Entry>,
    /// The commands whose results some thread is publishing. That thread also retires the rest.
    pub(super) retiring: Vec<Event>,

    newest: u64,
    unreported: Option<Unreported>,
    reported_before: u64,
    /// The latest command that waits for all earlier ones.
    last_marker: u64,
    /// The latest command that all later ones wait for.
    barrier: Option<Event>,
}

impl Backlog {
    pub(super) fn new(out_of_order: bool) -> Self {
        Self {
            out_of_order,
            ..Self::default()
        }
    }

    /// Makes sure that one more command can pass through the lists without their growing.
    pub(super) fn make_room(&mut self) -> Result<(), TryReserveError> {
        let coming = self.parked.len() + 1;
        self.waiting.try_reserve(coming)?;
        let submitting = usize::from(self.submitting.is_some());
        self.in_flight
            .try_reserve(coming + self.waiting.len() + submitting)
    }

    pub(super) fn accept(&mut self, mut entry: Entry) {
        self.newest += 1;
        entry.event.set_sequence(self.newest);
        if self.out_of_order {
            self.apply_barriers(&mut entry);
        } else if let Some(unreported) = &self.unreported {
            entry.failure = Some(unreported.error.for_dependant());
        }
        if self.out_of_order && !entry.is_ready() {
            self.parked.insert(self.newest, entry);
        } else {
            self.waiting.push_back(entry);
        }
    }

    fn apply_barriers(&mut self, entry: &mut Accepted) {
        entry.follows_barrier = self.barrier.is_some();
        let mut depend_on = |event: &Event, relation: Relation| {
            let pending = entry
                .pending
                .get_or_insert_with(|| PendingDependencies::new(&entry.event));
            pending.add(event, relation);
        };
        if let Some(barrier) = &self.barrier
            && !matches!(
                barrier.stage(),
                Stage::Submitted {
                    outcome: Ok(()),
                    ..
                }
            )
        {
            depend_on(barrier, Relation::DependsOn);
        }
        if entry.command.order.after_earlier {
            // Commands that are not parked are ahead of it anyway, and the last marker stands
            // for those before it.
            for (_, earlier) in self.parked.range(self.last_marker..) {
                depend_on(&earlier.event, Relation::Follows);
            }
            self.last_marker = self.newest;
        }
        if entry.command.order.before_later {
            self.barrier = Some(entry.event.clone());
        }
    }

    pub(super) fn unpark(&mut self, sequence: u64) {
        if self.parked.get(&sequence).is_some_and(|it| it.is_ready()) {
            self.waiting.extend(self.parked.remove(&sequence));
        }
    }

    /// Gives the caller the next command to submit, unless it is held back or another thread is
    /// submitting.
    pub(super) fn begin_submission(&mut self) -> Option<Entry> {
        if self.submitting.is_some() || !self.waiting.front()?.is_ready() {
            return None;
        }
        let mut entry = self.waiting.pop_front()?;
        if let Some(unreported) = &self.unreported
            && entry.command.order.after_earlier
            && unreported.sequence < entry.event.sequence()
        {
            entry.failure = Some(unreported.error.for_dependant());
        }
        self.submitting = Some(entry.event.clone());
        Some(entry)
    }

    /// Takes back the command that is being submitted, because it has to wait for a transfer.
    pub(super) fn postpone(&mut self, entry: Entry) {
        self.waiting.push_front(entry);
        self.submitting = None;
    }

    /// Notes a new failure. In an in-order queue, it dooms everything behind it.
    pub(super) fn record_failure(&mut self, sequence: u64, error: &Error) {
        let unreported = self.unreported.get_or_insert_with(|| Unreported {
            error: error.clone(),
            sequence,
        });
        unreported.sequence = unreported.sequence.min(sequence);
        if !self.out_of_order {
            let inherited = error.for_dependant();
            for entry in &mut self.waiting {
                entry.failure = Some(inherited.clone());
            }
        }
    }

    /// Takes the unreported failure, if it lies at or before `sequence`.
    pub(super) fn take_failure(&mut self, sequence: u64) -> Option<Error> {
        let unreported = self
            .unreported
            .take_if(|unreported| unreported.sequence <= sequence)?;
        if !self.out_of_order {
            self.reported_before = self.newest + 1;
        }
        self.barrier
            .take_if(|barrier| barrier.stage().outcome().is_err());
        Some(unreported.error)
    }

    /// Gives the caller the commands that have ended, unless another thread is retiring.
    pub(super) fn begin_retirement(&mut self, completed: u64) -> SmallVec<[Entry; 1]> {
        let has_ended = |entry: &Entry| entry.timeline.1 <= completed;
        if !self.retiring.is_empty() || !self.in_flight.front().is_some_and(has_ended) {
            return SmallVec::new();
        }
        let count = self.in_flight.partition_point(has_ended).min(MAX_RETIRED);
        let entries = SmallVec::<[Entry; 1]>::from_iter(
            (0..count).filter_map(|_| self.in_flight.pop_front()),
        );
        let events = entries.iter().map(|entry| entry.event.clone());
        self.retiring.extend(events);
        entries
    }

    pub(super) fn end_retirement(&mut self) {
        self.retiring.clear();
        if self.parked.is_empty() && self.waiting.is_empty() && self.in_flight.is_empty() {
            self.waiting.shrink_to(KEPT_ROOM);
            self.in_flight.shrink_to(KEPT_ROOM);
        }
        self.barrier
            .take_if(|barrier| barrier.stage() == Stage::Finished(Ok(())));
    }

    /// Removes every command that no thread is working on, oldest first.
    pub(super) fn take_all(&mut self) -> Vec<Entry> {
        self.barrier = None;
        let parked = std::mem::take(&mut self.parked).into_values();
        let queued = self.in_flight.drain(..).chain(self.waiting.drain(..));
        queued.chain(parked).collect()
    }

    /// No more commands will come. The barrier's event refers to the queue, so let go of it.
    pub(super) fn close(&mut self) {
        self.barrier = None;
    }

    pub(super) fn unfinished(&self) -> Unfinished {
        // Commands finish in the order of submission, so the last stands for the rest. One that
        // is still being retired may have finished, and its failure may have been told.
        let is_unfinished = |event: &&Event| !matches!(event.stage(), Stage::Finished(_));
        let last = (self.waiting.back().map(|entry| &entry.event))
            .or(self.submitting.as_ref())
            .or(self.in_flight.back().map(|entry| &entry.event))
            .or(self.retiring.last().filter(is_unfinished));
        let parked = self.parked.values().map(|entry| &entry.event);
        Unfinished {
            events: last.into_iter().chain(parked).cloned().collect(),
            newest: self.newest,
            reported_before: self.reported_before,
        }
    }
}
