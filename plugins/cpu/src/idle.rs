//! Puts idle workers to sleep, and wakes one when there is a job and none is searching for it.
//!
//! The loom models compile this very file.

use std::sync::atomic::Ordering;

use crate::sync::{AtomicUsize, Condvar, Mutex, fence};

pub(crate) struct IdleWorkers {
    searching: AtomicUsize,
    sleeping: AtomicUsize,
    /// Held by a worker from when it counts as sleeping until it waits.
    lock: Mutex<()>,
    woken: Condvar,
}

impl IdleWorkers {
    pub(crate) fn new() -> Self {
        Self {
            searching: AtomicUsize::new(0),
            sleeping: AtomicUsize::new(0),
            lock: Mutex::new(()),
            woken: Condvar::new(),
        }
    }

    /// Called after a job has been pushed.
    pub(crate) fn wake_one(&self) {
        // Pairs with the other two fences: either this sees the worker, or the worker sees the job.
        fence(Ordering::SeqCst);
        if self.searching.load(Ordering::Relaxed) == 0 && self.sleeping.load(Ordering::Relaxed) > 0
        {
            drop(self.lock.lock());
            self.woken.notify_one();
        }
    }

    pub(crate) fn begin_search(&self) {
        self.searching.fetch_add(1, Ordering::Relaxed);
    }

    /// Jobs that were pushed during the search woke nobody, so this does that for them.
    pub(crate) fn end_search(&self, has_jobs: impl FnOnce() -> bool) {
        self.searching.fetch_sub(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        if has_jobs() {
            self.wake_one();
        }
    }

    /// Interrupts a search until [`Self::wake_one`] is called, unless a job has come meanwhile.
    pub(crate) fn sleep(&self, has_jobs: impl FnOnce() -> bool) {
        let guard = self.lock.lock();
        self.sleeping.fetch_add(1, Ordering::Relaxed);
        self.searching.fetch_sub(1, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        if !has_jobs() {
            drop(self.woken.wait(guard));
        }
        self.searching.fetch_add(1, Ordering::Relaxed);
        self.sleeping.fetch_sub(1, Ordering::Relaxed);
    }
}
