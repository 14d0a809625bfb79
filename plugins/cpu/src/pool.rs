//! The worker threads.
//!
//! What travels through the deques is an invitation to a job. A worker that accepts one passes two
//! more on through its own deque, so the wake-ups of a large machine spread as a tree.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering, fence};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam::deque::{Injector, Steal, Stealer, Worker};
use gantry_sdk::{Error, Result, lock, os};

use crate::job::Job;

/// How long a thread looks for news before it sleeps. Waking it costs about as much.
pub(crate) const SPIN: Duration = Duration::from_micros(50);

pub(crate) struct Pool {
    injector: Injector<Arc<Job>>,
    stealers: Vec<Stealer<Arc<Job>>>,
    /// The deques of the workers that have not been started.
    unstarted: Mutex<Vec<Worker<Arc<Job>>>>,
    searching: AtomicUsize,
    sleeping: AtomicUsize,
    bed: Mutex<()>,
    alarm: Condvar,
    is_stopped: AtomicBool,
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        let deques: Vec<_> = (0..threads).map(|_| Worker::new_lifo()).collect();
        Self {
            injector: Injector::new(),
            stealers: deques.iter().map(Worker::stealer).collect(),
            unstarted: Mutex::new(deques),
            searching: AtomicUsize::new(0),
            sleeping: AtomicUsize::new(0),
            bed: Mutex::new(()),
            alarm: Condvar::new(),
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

    pub(crate) fn invite(&self, job: Arc<Job>) {
        self.injector.push(job);
        self.wake_one();
    }

    fn wake_one(&self) {
        // Pairs with the fence in `next_job`: either we see the sleeper, or it sees the job.
        fence(Ordering::SeqCst);
        if self.searching.load(Ordering::Relaxed) == 0 && self.sleeping.load(Ordering::Relaxed) > 0
        {
            drop(lock(&self.bed));
            self.alarm.notify_one();
        }
    }

    fn serve(&self, deque: &Worker<Arc<Job>>) {
        loop {
            let mut next = Some(self.next_job(deque));
            while let Some(job) = next.take()
                && let Some(seat) = job.take_seat()
            {
                if !job.is_for_the_waiter {
                    for _ in 0..job.free_seats().min(2) {
                        deque.push(Arc::clone(&job));
                        self.wake_one();
                    }
                }
                if job.work_from(seat, self) {
                    next = job.lane.complete(&job);
                }
            }
        }
    }

    fn next_job(&self, deque: &Worker<Arc<Job>>) -> Arc<Job> {
        self.searching.fetch_add(1, Ordering::Relaxed);
        let mut since = Instant::now();
        let job = loop {
            if let Some(job) = deque.pop().or_else(|| self.steal()) {
                if job.free_seats() > 0 {
                    break job;
                }
            } else if since.elapsed() < SPIN {
                std::hint::spin_loop();
            } else {
                self.sleep();
                since = Instant::now();
            }
        };
        self.searching.fetch_sub(1, Ordering::Relaxed);
        // Others did not wake anybody while this thread was searching.
        fence(Ordering::SeqCst);
        if self.has_invitations() {
            self.wake_one();
        }
        job
    }

    fn sleep(&self) {
        let bed = lock(&self.bed);
        self.sleeping.fetch_add(1, Ordering::Relaxed);
        self.searching.fetch_sub(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        if !self.has_invitations() {
            drop(self.alarm.wait(bed).unwrap_or_else(PoisonError::into_inner));
        }
        self.searching.fetch_add(1, Ordering::Relaxed);
        self.sleeping.fetch_sub(1, Ordering::Relaxed);
    }

    fn has_invitations(&self) -> bool {
        !self.injector.is_empty() || self.stealers.iter().any(|stealer| !stealer.is_empty())
    }

    fn steal(&self) -> Option<Arc<Job>> {
        let others = self.stealers.iter().filter(|stealer| !stealer.is_empty());
        let from_others = || others.map(Stealer::steal).collect::<Steal<_>>();
        self.injector.steal().or_else(from_others).success()
    }
}
