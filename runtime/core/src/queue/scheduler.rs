//! Moves a queue's commands into its stream, and their results into their events.
//!
//! Whichever thread finds work does it. The backlog's lock is never held over a hook, a callback
//! or the release of a command's resources.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use gantry_os::with_default_float_mode;

use super::backlog::{Accepted, Backlog, Unfinished};
use super::completion::Stage;
use super::dependency::{Fence, Fences, PendingDependencies, ReadyList, Relation, is_in};
use super::event::Origin;
use super::migration;
use super::watcher::Watcher;
use crate::callbacks::Source;
use crate::device::stream::Stream;
use crate::device::{Suspects, WorkHolder};
use crate::log::{self, Level};
use crate::sync::Mutex;
use crate::work::{Staging, Submission};
use crate::{
    Command, Device, Error, ErrorKind, Event, Interest, QueueOptions, Result, Times, memory, now_ns,
};

/// A long run of commands collects results this often, so it reuses memory that is in the cache.
const POLL_INTERVAL: u64 = 128;
/// It does so this often while the device keeps up, so it reuses the memory that `malloc` has at hand.
const QUICK_POLL_INTERVAL: u64 = 6;

pub(crate) struct Scheduler {
    pub(super) stream: Stream,
    pub(super) watcher: Watcher,
    pub(crate) callbacks: Source,
    options: QueueOptions,
    backlog: Mutex<Backlog>,
    /// Set before the first failure is recorded, so that a healthy queue's waits need not look.
    has_failed: AtomicBool,
    /// The number of the command after which results are next collected.
    next_poll: AtomicU64,
    /// In a timed queue. An independent launch may end before an earlier one.
    latest_end: AtomicU64,
}

impl WorkHolder for Scheduler {
    fn fail_work(self: Arc<Self>) {
        self.fail_all();
    }

    fn name_unfinished(&self, suspects: &mut Suspects) {
        self.name_kernels(usize::MAX, suspects);
    }
}

impl Scheduler {
    pub(super) fn new(device: Device, options: QueueOptions) -> Result<Arc<Self>> {
        device.start()?;
        let stream = Stream::new(device, options.timed)?;
        if let Some(units) = options.compute_units.clone() {
            stream.limit(units)?;
        }
        let scheduler = Arc::new(Self {
            stream,
            watcher: Watcher::default(),
            callbacks: Source::new(options.callback_scope.clone()),
            backlog: Mutex::new(Backlog::new(options.out_of_order)),
            has_failed: AtomicBool::new(false),
            next_poll: AtomicU64::new(POLL_INTERVAL),
            latest_end: AtomicU64::new(0),
            options,
        });
        device.register_queue(Arc::<Self>::downgrade(&scheduler));
        Ok(scheduler)
    }

    pub(crate) fn device(&self) -> Device {
        self.stream.device()
    }

    pub(super) fn enqueue(self: &Arc<Self>, command: Command) -> Result<Event> {
        if !command.wait_for.iter().all(|earlier| is_in(self, earlier)) {
            self.callbacks.follow_others();
        }
        let event = self.accept(command, Relation::DependsOn)?;
        self.work();
        if event.sequence() >= self.next_poll.load(Ordering::Relaxed) {
            self.poll();
            let keeps_up = self.stream.completed() == self.stream.submitted();
            let interval = if keeps_up {
                QUICK_POLL_INTERVAL
            } else {
                POLL_INTERVAL
            };
            self.next_poll
                .store(event.sequence() + interval, Ordering::Relaxed);
        }
        Ok(event)
    }

    /// Makes the command of `event` wait for `earlier`. Returns `None` if there is no need.
    fn depend(
        self: &Arc<Self>,
        event: &Event,
        earlier: &[Event],
        relation: Relation,
    ) -> Option<Arc<PendingDependencies>> {
        let mut pending = None;
        for earlier in earlier
            .iter()
            .filter(|it| !PendingDependencies::is_met(self, it))
        {
            let pending = pending.get_or_insert_with(|| PendingDependencies::new(event));
            if pending.add(earlier, relation) {
                earlier.demand();
            }
        }
        pending
    }

    /// Puts a command into the backlog. This calls no hook, so [`Self::work`] has to follow.
    pub(super) fn accept(self: &Arc<Self>, command: Command, relation: Relation) -> Result<Event> {
        let event = Event::new(Origin::Queue(Arc::clone(self)));
        let pending = self.depend(&event, &command.wait_for, relation);
        let entry = Box::new(Accepted {
            event: event.clone(),
            command,
            pending,
            failure: None,
            timeline: (0, 0),
            follows_barrier: false,
            fences: Fences::new(),
            transfers: None,
            staging: Staging::default(),
            timed: Vec::new(),
            times: Times {
                queued: self.time(),
                ..Times::default()
            },
        });
        let mut backlog = self.backlog.lock();
        if backlog.make_room().is_err() {
            drop(backlog);
            return Err(memory::exhausted());
        }
        backlog.accept(entry);
        Ok(event)
    }

    fn time(&self) -> u64 {
        if self.options.timed { now_ns() } else { 0 }
    }

    /// Does all that can be done without waiting, here and in the queues that this releases.
    pub(super) fn work(self: &Arc<Self>) {
        let mut ready = ReadyList::default();
        self.step(&mut ready);
        ready.run();
    }

    /// Does all that can be done in this queue without waiting.
    pub(super) fn step(self: &Arc<Self>, ready: &mut ReadyList) {
        self.callbacks.deferring(|| self.submit_and_retire(ready));
    }

    fn submit_and_retire(self: &Arc<Self>, ready: &mut ReadyList) {
        let mut backlog = self.backlog.lock();
        loop {
            if self.device().is_lost() {
                drop(backlog);
                return self.fail_unfinished(ready);
            }
            if let Some(mut entry) = backlog.begin_submission() {
                drop(backlog);
                if !self.submit_entry(&mut entry) {
                    backlog = self.backlog.lock();
                    backlog.postpone(entry);
                    continue;
                }
                let (event, value) = (entry.event.clone(), entry.timeline.1);
                let outcome = entry.failure.clone().map_or(Ok(()), Err);
                // Its dependants are released first, so none can be overtaken by its retirement.
                event.advance(Stage::Submitted { value, outcome }, ready);
                backlog = self.backlog.lock();
                backlog.in_flight.push_back(entry);
                backlog.submitting = None;
                continue;
            }
            let mut ended = backlog.begin_retirement(self.stream.completed());
            if ended.is_empty() {
                break;
            }
            drop(backlog);
            for entry in &mut ended {
                self.publish(entry, ready);
            }
            self.backlog.lock().end_retirement();
            drop(ended);
            backlog = self.backlog.lock();
        }
        let is_busy = !backlog.in_flight.is_empty();
        drop(backlog);
        if is_busy {
            Watcher::start(self);
        }
    }

    /// Returns false, with nothing submitted, if the command has to wait for a transfer.
    fn submit_entry(self: &Arc<Self>, entry: &mut Accepted) -> bool {
        let mut outcome = Ok(());
        if entry.failure.is_none() {
            outcome = self.migrate(entry);
            if outcome.is_ok() && !entry.is_ready() {
                return false;
            }
        }
        entry.times.submitted = self.time();
        entry.timeline.0 = self.stream.submitted();
        if entry.failure.is_none()
            && let Err(error) = outcome.and_then(|()| self.add_operations(entry))
        {
            let sequence = entry.event.sequence();
            self.has_failed.store(true, Ordering::Release);
            self.backlog.lock().record_failure(sequence, &error);
            self.report(&error);
            entry.failure = Some(error);
        }
        entry.timeline.1 = self.stream.submitted();
        if entry.command.interest != Interest::Unobserved {
            self.stream.observe();
        }
        entry.pending = None;
        entry.command.wait_for.clear();
        true
    }

    /// Starts bringing the command's buffers to the device, once its dependencies have succeeded.
    /// Only then is it known where their latest bytes are.
    fn migrate(self: &Arc<Self>, entry: &mut Accepted) -> Result<()> {
        if entry.transfers.is_some() {
            return Ok(());
        }
        entry.take_fences()?;
        for operation in &mut entry.command.operations {
            operation.resolve(self.device())?;
        }
        let transfers = migration::start(self.device(), &entry.command.operations)?;
        if !transfers.is_empty()
            && let Some(pending) = self.depend(&entry.event, &transfers, Relation::Includes)
        {
            entry.pending = Some(pending);
        }
        entry.transfers = Some(transfers);
        Ok(())
    }

    fn add_operations(&self, entry: &mut Accepted) -> Result<()> {
        entry.take_fences()?;
        for fence in &entry.fences {
            self.stream
                .wait_on_device(&fence.queue.stream, fence.value)?;
        }
        entry.timeline.0 = self.stream.submitted();
        let mut submission = Submission {
            is_independent: self.options.out_of_order && entry.is_independent(),
            stream: &self.stream,
            staging: &mut entry.staging,
            timed: &mut entry.timed,
            // A command that was held back is submitted by whichever thread releases it.
            is_awaited: entry.command.interest == Interest::Awaited && entry.pending.is_none(),
        };
        submission.add_all(&entry.command.operations)
    }

    fn report(&self, error: &Error) {
        if matches!(
            error.kind(),
            ErrorKind::DependencyFailed | ErrorKind::DeviceLost
        ) {
            return;
        }
        log::write(Level::Error, error);
        if let Some(listener) = self.options.on_failure.clone() {
            let error = error.clone();
            self.callbacks.post(move || listener(&error));
        }
    }

    fn publish(&self, entry: &mut Accepted, ready: &mut ReadyList) {
        // They hold the command's buffers too, and the application may release those next.
        entry.transfers.iter().flatten().for_each(Event::poll);
        if entry.failure.is_none() {
            self.collect_times(entry);
            if let Some(epilogue) = entry.command.epilogue.take() {
                with_default_float_mode(epilogue);
            }
        }
        let outcome = entry.failure.take().map_or(Ok(()), Err);
        entry.event.advance(Stage::Finished(outcome), ready);
    }

    /// A plugin gives times in order: the first operation's, each timed launch's, and the last one's.
    fn collect_times(&self, entry: &Accepted) {
        let (before, last) = entry.timeline;
        let is_measured = self.options.timed && before < last;
        let first = is_measured.then(|| self.stream.timing(before + 1));
        for (operation, listener) in &entry.timed {
            if let Some((start, end)) = self.stream.timing(*operation) {
                let time = Duration::from_nanos(end.saturating_sub(start));
                with_default_float_mode(|| listener(time));
            }
        }
        if self.options.timed {
            entry.event.set_times(self.measure(entry, first.flatten()));
        }
    }

    /// `first` is when the command's first operation started and ended.
    fn measure(&self, entry: &Accepted, first: Option<(u64, u64)>) -> Times {
        let ((before, last), now) = (entry.timeline, now_ns());
        let (started, ended) = if before == last {
            // A marker passes when the work ahead of it ends.
            let ahead = (last > 0).then(|| self.stream.timing(last)).flatten();
            let passed = ahead
                .map_or(now, |(_, end)| end)
                .max(self.latest_end.load(Ordering::Relaxed));
            (passed, passed)
        } else {
            let both = first.zip(self.stream.timing(last));
            both.map_or((entry.times.submitted, now), |(first, last)| {
                (first.0, last.1)
            })
        };
        self.latest_end.fetch_max(ended, Ordering::Relaxed);
        // A device's clock may be slightly behind ours; keep the duration that it measured.
        let shift = entry.times.submitted.saturating_sub(started);
        Times {
            started: started + shift,
            ended: ended.max(started) + shift,
            ..entry.times
        }
    }

    /// Waits up to `timeout` for the stream to reach `value`, and retires what has ended. Returns
    /// true once there is no more to wait for.
    pub(crate) fn advance(self: &Arc<Self>, value: u64, timeout: Duration, may_work: bool) -> bool {
        if self.stream.wait(value, timeout, may_work).is_err() {
            self.fail_all();
            return true;
        }
        let is_reached = self.stream.completed() >= value;
        self.work();
        is_reached
    }

    /// Starts what the plugin has held back, and retires what has ended.
    pub(super) fn poll(self: &Arc<Self>) {
        self.advance(self.stream.submitted(), Duration::ZERO, false);
    }

    /// Fails every unfinished command, because the device is gone.
    pub(crate) fn fail_all(self: &Arc<Self>) {
        let mut ready = ReadyList::default();
        self.callbacks
            .deferring(|| self.fail_unfinished(&mut ready));
        ready.run();
    }

    fn fail_unfinished(&self, ready: &mut ReadyList) {
        let Err(error) = self.device().check() else {
            return;
        };
        self.device().await_standstill();
        let is_abandoned = self.device().is_abandoned();
        let mut backlog = self.backlog.lock();
        let entries = backlog.take_all();
        // The threads that are working on these may be stuck in a hook for ever.
        let in_hand = backlog.retiring.iter().chain(&backlog.submitting);
        let stuck: Vec<Event> = in_hand.filter(|_| is_abandoned).cloned().collect();
        drop(backlog);

        for event in stuck.iter().chain(entries.iter().map(|entry| &entry.event)) {
            event.advance(Stage::Finished(Err(error.clone())), ready);
        }
        let may_be_running = is_abandoned || error.kind() == ErrorKind::ShutDown;
        for entry in entries {
            if may_be_running && entry.timeline.1 > entry.timeline.0 {
                std::mem::forget(entry);
            }
        }
    }

    /// The timeline value of the oldest command on the device.
    pub(super) fn oldest_value(&self) -> Option<u64> {
        let backlog = self.backlog.lock();
        backlog.in_flight.front().map(|entry| entry.timeline.1)
    }

    /// The kernels of the oldest command on the device.
    pub(super) fn oldest_kernels(&self) -> Suspects {
        let mut suspects = Suspects::default();
        self.name_kernels(1, &mut suspects);
        suspects
    }

    /// Adds the kernels of the oldest `commands` that are not known to have ended.
    fn name_kernels(&self, commands: usize, suspects: &mut Suspects) {
        let (backlog, completed) = (self.backlog.lock(), self.stream.completed());
        let unfinished = (backlog.in_flight.iter())
            .filter(|entry| entry.timeline.1 > entry.timeline.0.max(completed));
        for entry in unfinished.take(commands) {
            (entry.command.operations.iter()).for_each(|it| it.name_kernels(suspects));
        }
    }

    /// Whether the oldest command on the device still waits there for another queue.
    pub(super) fn oldest_is_fenced(&self) -> bool {
        let backlog = self.backlog.lock();
        let oldest = backlog.in_flight.front();
        oldest.is_some_and(|entry| !entry.fences.iter().all(Fence::is_reached))
    }

    pub(super) fn unfinished(&self) -> Unfinished {
        self.backlog.lock().unfinished()
    }

    /// Lets a held command of an out-of-order queue take its turn.
    pub(super) fn unpark(&self, event: &Event) {
        if self.options.out_of_order {
            // Its number is read under the lock, which is also where it is assigned.
            let mut backlog = self.backlog.lock();
            backlog.unpark(event.sequence());
        }
    }

    pub(crate) fn take_failure(&self, sequence: u64) -> Option<Error> {
        if !self.has_failed.load(Ordering::Acquire) {
            return None;
        }
        self.backlog.lock().take_failure(sequence)
    }

    /// Asks that the end of every command so far be noticed at once.
    pub(crate) fn demand(&self) {
        self.watcher.demand();
    }

    pub(super) fn close(self: &Arc<Self>) {
        self.backlog.lock().close();
        self.watcher.close();
        if self.unfinished().events.is_empty() {
            self.watcher.await_end();
        }
    }
}
