//! An in-order queue of jobs.
//!
//! A tiny job wakes nobody: the thread that waits for it runs it, which is several times quicker
//! than a round trip to a worker. Workers take over if nobody waits, or if such jobs pile up. The
//! very shortest work is done as it is added, if the queue is empty.
//!
//! An independent job starts at once, and is counted as completed when its turn comes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use gantry_sdk::abi::GantryCopy;
use gantry_sdk::native::{self, Function, GroupLaunch};
use gantry_sdk::{Error, Fill, Launch, Queue, Result, Wait, lock, os};

use crate::image::Kernel;
use crate::job::Job;
use crate::pool::{Pool, SPIN};
use crate::ready;
use crate::transfer::Transfer;
use crate::work::{Groups, Work};

/// How many tiny jobs may wait for a waiter.
const MAX_HELD_BACK: usize = 16;

pub(crate) struct CpuQueue(Arc<Stream>);

/// The part of a queue that its jobs refer to.
pub(crate) struct Stream {
    pub(crate) pool: &'static Pool,
    /// The most threads that work on one of its jobs.
    threads: AtomicUsize,
    is_timed: bool,
    /// Only the thread that adds operations changes this.
    added: AtomicU64,
    completed: AtomicU64,
    state: Mutex<State>,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    /// The first may run, and so may those that are independent.
    jobs: VecDeque<Arc<Job>>,
    /// The number, start and end of completed operations.
    times: VecDeque<(u64, u64, u64)>,
    /// The lowest count that a sleeping thread waits for.
    wake_at: Option<u64>,
    /// The waits of other queues, each with the count that ends it.
    followers: Vec<(u64, Arc<Job>)>,
    failure: Option<Error>,
}

impl Stream {
    /// Ends the running job. The caller must run or announce the one that this returns.
    pub(crate) fn complete(&self, job: &Job) -> Option<Arc<Job>> {
        let mut released = Vec::new();
        let next = self.retire(job, &mut released);
        ready::first_of(next, released)
    }

    /// Notes that a job has ended. If that completes it, returns the next, and adds the waits that this
    /// ends to `released`.
    pub(crate) fn retire(&self, job: &Job, released: &mut Vec<Arc<Job>>) -> Option<Arc<Job>> {
        let mut state = lock(&self.state);
        let ended = if self.is_timed(&job.work) {
            os::now_ns()
        } else {
            0
        };
        job.ended_ns.store(ended, Ordering::Relaxed);
        let before = self.completed();
        while let Some(first) = state.jobs.pop_front_if(|first| first.ended().is_some()) {
            let times = (
                first.started_ns.load(Ordering::Relaxed),
                first.ended().unwrap_or_default(),
            );
            self.count_one(&mut state, &first.work, times);
        }
        let completed = self.completed();
        if completed == before {
            return None;
        }
        if state
            .wake_at
            .take_if(|target| *target <= completed)
            .is_some()
        {
            self.progressed.notify_all();
        }
        let ended = state
            .followers
            .extract_if(.., |(target, _)| *target <= completed);
        released.extend(ended.map(|(_, follower)| follower));
        state.jobs.front().cloned()
    }

    fn is_timed(&self, work: &Work) -> bool {
        self.is_timed || work.is_timed()
    }

    /// Counts one more operation as completed.
    fn count_one(&self, state: &mut State, work: &Work, (started, ended): (u64, u64)) {
        let completed = self.completed.load(Ordering::Relaxed) + 1;
        if self.is_timed(work) {
            // No thread ever starts on a wait.
            (state.times).push_back((completed, started.min(ended), ended));
        }
        self.completed.store(completed, Ordering::Release);
    }

    /// Runs an operation that is being added to an empty queue. Nobody can be waiting for it yet.
    fn run_at_once(&self, work: &Work) -> Result<()> {
        let started = self.is_timed(work).then(os::now_ns);
        // SAFETY: the operation has not completed.
        unsafe { work.run(0..work.pieces()) }?;
        self.count_added();
        match started {
            Some(started) => self.count_one(&mut lock(&self.state), work, (started, os::now_ns())),
            None => (self.completed).store(self.completed() + 1, Ordering::Release),
        }
        Ok(())
    }

    fn count_added(&self) {
        let added = self.added.load(Ordering::Relaxed);
        self.added.store(added + 1, Ordering::Release);
    }

    /// A job that has failed never completes, so an empty queue has had no failure.
    fn is_empty(&self) -> bool {
        self.completed() >= self.added.load(Ordering::Acquire)
    }

    /// Releases `follower` once `target` operations are done. Returns the first unfinished job,
    /// or nothing if they are done already.
    pub(crate) fn notify_at(&self, target: u64, follower: &Arc<Job>) -> Option<Arc<Job>> {
        let mut state = lock(&self.state);
        if self.completed() >= target {
            return None;
        }
        if !state
            .followers
            .iter()
            .any(|(_, known)| Arc::ptr_eq(known, follower))
        {
            state.followers.push((target, Arc::clone(follower)));
        }
        state.jobs.front().cloned()
    }

    /// A job could not be run to its end, so the queue stops for good.
    pub(crate) fn fail(&self, cause: Error) {
        lock(&self.state).failure = Some(Error::hung(cause));
        self.progressed.notify_all();
    }

    pub(crate) fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    fn running_job(&self) -> Result<Option<Arc<Job>>> {
        let state = lock(&self.state);
        match &state.failure {
            Some(failure) => Err(failure.clone()),
            None => Ok(state.jobs.front().cloned()),
        }
    }

    /// Works on `job` and on those after it, up to `target`, for as long as there is a slot.
    fn help(&self, job: Arc<Job>, target: u64, deadline: Instant) {
        let mut next = ready::first_of(Some(job), Vec::new());
        while let Some(job) = next.take() {
            let is_wanted = self.completed() < target && Instant::now() < deadline;
            let slot = (is_wanted && job.work.admits_caller()).then(|| job.take_slot());
            if slot.is_none() || !job.is_for_the_waiter {
                job.announce(self.pool);
            }
            if let Some(Some(slot)) = slot
                && job.work_from(slot, self.pool)
            {
                next = job.stream.complete(&job);
            }
        }
    }

    /// Leaves `first`, or the job that it waits behind, to the pool.
    fn delegate(&self, first: Arc<Job>) {
        if let Some(job) = ready::first_of(Some(first), Vec::new()) {
            job.announce(self.pool);
        }
    }

    /// Waits for `target`, but returns after any progress that comes quickly.
    fn await_progress(&self, seen: u64, target: u64, deadline: Instant) {
        let spin_until = deadline.min(Instant::now() + SPIN);
        while Instant::now() < spin_until {
            if self.completed() != seen {
                return;
            }
            std::hint::spin_loop();
        }
        let mut state = lock(&self.state);
        if self.completed() < target
            && state.failure.is_none()
            && let Some(left) = deadline.checked_duration_since(Instant::now())
        {
            state.wake_at = Some(state.wake_at.map_or(target, |other| other.min(target)));
            let woken = self.progressed.wait_timeout(state, left);
            drop(woken.unwrap_or_else(PoisonError::into_inner));
        }
    }
}

impl CpuQueue {
    pub(crate) fn new(pool: &'static Pool, is_timed: bool) -> Self {
        Self(Arc::new(Stream {
            pool,
            threads: AtomicUsize::new(pool.threads()),
            is_timed,
            added: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            state: Mutex::default(),
            progressed: Condvar::new(),
        }))
    }

    fn add(&self, work: Work) -> Result<()> {
        let stream = &self.0;
        if work.is_instant() && stream.is_empty() {
            return stream.run_at_once(&work);
        }
        let threads = stream.threads.load(Ordering::Relaxed);
        let job = Arc::new(Job::new(Arc::clone(stream), work, threads));
        let is_for_the_waiter = job.is_for_the_waiter;
        // Side by side, jobs would take more threads than a limited queue has.
        let starts_at_once =
            job.work.is_independent() && !is_for_the_waiter && threads == stream.pool.threads();
        let early = starts_at_once.then(|| Arc::clone(&job));
        let mut state = lock(&stream.state);
        if !os::has_reserve() || state.jobs.try_reserve(1).is_err() {
            return Err(Error::out_of_memory("the host is out of memory"));
        }
        state.jobs.push_back(job);
        stream.count_added();
        if !is_for_the_waiter || state.jobs.len() == MAX_HELD_BACK {
            let first = Arc::clone(&state.jobs[0]);
            drop(state);
            stream.delegate(first);
            early.inspect(|job| job.announce(stream.pool));
        }
        Ok(())
    }
}

impl Queue for CpuQueue {
    type Kernel = Kernel;

    const CAN_FILL: bool = true;
    const CAN_TIME: bool = true;
    const CAN_WAIT_FOR: bool = true;
    const CAN_LIMIT: bool = true;

    fn limit(&self, units: Range<u32>) -> Result<()> {
        self.0.threads.store(
            units.len().clamp(1, self.0.pool.threads()),
            Ordering::Relaxed,
        );
        Ok(())
    }

    fn wait_for(&self, other: &Self, target: u64) -> Result<()> {
        self.add(Work::Await(Arc::clone(&other.0), target))
    }

    unsafe fn run(&self, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
        self.add(match kernel.function {
            Function::Compiled(description) => Work::Groups(Groups::new(
                GroupLaunch::new(&description, launch)?,
                kernel,
                launch,
            )),
            Function::Foreign {
                address,
                needs_own_thread,
            } => Work::Call {
                address,
                words: native::words(launch),
                needs_own_thread: needs_own_thread && !launch.is_for_any_thread,
            },
        })
    }

    unsafe fn copy(&self, copy: &GantryCopy) -> Result<()> {
        self.add(Work::Transfer(Transfer::Copy(*copy)))
    }

    unsafe fn fill(&self, fill: &Fill<'_>) -> Result<()> {
        self.add(Work::Transfer(Transfer::fill(fill)))
    }

    fn wait(&self, wait: Wait) -> Result<u64> {
        let stream = &self.0;
        if stream.is_empty() {
            return Ok(stream.completed());
        }
        let deadline = Instant::now() + wait.timeout;
        while let Some(job) = stream.running_job()? {
            if wait.may_work {
                stream.help(job, wait.target, deadline);
            } else {
                stream.delegate(job);
            }
            let seen = stream.completed();
            if seen >= wait.target || Instant::now() >= deadline {
                break;
            }
            stream.await_progress(seen, wait.target, deadline);
        }
        Ok(stream.completed())
    }

    fn timing(&self, operation: u64) -> Result<(u64, u64)> {
        let times = &mut lock(&self.0.state).times;
        while times
            .pop_front_if(|(number, ..)| *number < operation)
            .is_some()
        {}
        let record = times.front().filter(|(number, ..)| *number == operation);
        let record = record.ok_or_else(|| Error::failed("the operation was not timed"))?;
        Ok((record.1, record.2))
    }
}
