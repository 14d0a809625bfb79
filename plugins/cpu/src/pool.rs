//! The worker threads.
//!
//! A job is in a deque once for each worker that is wanted for it. A worker that takes one pushes it
//! twice onto its own deque, so the wake-ups of a large machine spread as a tree.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam::deque::{Injector, Steal, Stealer, Worker};
use gantry_sdk::{Error, Result, lock, os};

use crate::idle::IdleWorkers;
use crate::job::Job;

/// How long a thread looks for news before it sleeps. Waking it costs about as much.
pub(crate) const SPIN: Duration = Duration::from_micros(50);

pub(crate) struct Pool {
    injector: Injector<Arc<Job>>,
    stealers: Vec<Stealer<Arc<Job>>>,
    /// The deques of the workers that have not been started.
    unstarted: Mutex<Vec<Worker<Arc<Job>>>>,
    idle: IdleWorkers,
    is_stopped: AtomicBool,
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        let deques: Vec<_> = (0..threads).map(|_| Worker::new_lifo()).collect();
        Self {
            injector: Injector::new(),
            stealers: deques.iter().map(Worker::stealer).collect(),
            unstarted: Mutex::new(deques),
            idle: IdleWorkers::new(),
            is_stopped: AtomicBool::new(false),
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.stealers.len()
    }

    /// Starts the workers, if they have not started.
    pub(crate) fn start(&'static self) -> Result<()> {
        let mut unstarted = lock(&self.unstarted);
        while let Some(deque) = unstarted.pop() {
            if let Err(error) = os::spawn("gantry-cpu", move || self.serve(&deque)) {
                // Any number of workers gives right results, as long as there is one.
                if unstarted.len() + 1 == self.threads() {
                    unstarted.push(Worker::new_lifo());
                    return Err(Error::failed(format!("no thread can be started: {error}")));
                }
                unstarted.clear();
            }
        }
        Ok(())
    }

    /// Lets running pieces end, and starts no more.
    pub(crate) fn stop(&self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    pub(crate) fn push(&self, job: Arc<Job>) {
        self.injector.push(job);
        self.idle.wake_one();
    }

    fn serve(&self, deque: &Worker<Arc<Job>>) {
        loop {
            let mut next = Some(self.next_job(deque));
            while let Some(job) = next.take()
                && let Some(slot) = job.take_slot()
            {
                if !job.is_for_the_waiter {
                    for _ in 0..job.free_slots().min(2) {
                        deque.push(Arc::clone(&job));
                        self.idle.wake_one();
                    }
                }
                if job.work_from(slot, self) {
                    next = job.stream.complete(&job);
                }
            }
        }
    }

    fn next_job(&self, deque: &Worker<Arc<Job>>) -> Arc<Job> {
        self.idle.begin_search();
        let mut since = Instant::now();
        let job = loop {
            if let Some(job) = deque.pop().or_else(|| self.steal()) {
                if job.free_slots() > 0 {
                    break job;
                }
            } else if since.elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                self.idle.sleep(|| self.has_jobs());
                since = Instant::now();
            }
        };
        self.idle.end_search(|| self.has_jobs());
        job
    }

    fn has_jobs(&self) -> bool {
        !self.injector.is_empty() || self.stealers.iter().any(|stealer| !stealer.is_empty())
    }

    fn steal(&self) -> Option<Arc<Job>> {
        let others = self.stealers.iter().filter(|stealer| !stealer.is_empty());
        let from_others = || others.map(Stealer::steal).collect::<Steal<_>>();
        self.injector.steal().or_else(from_others).success()
    }
}
