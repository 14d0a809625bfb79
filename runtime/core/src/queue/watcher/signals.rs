//! What a watcher thread and the users of its queue tell each other.
//!
//! The loom models compile this very file.

use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::sync::{AtomicBool, Condvar, Mutex};

#[derive(Default)]
pub(super) struct Signals {
    is_running: AtomicBool,
    /// Someone depends on a command that may not have finished. It changes only under the lock.
    is_demanded: AtomicBool,
    requests: Mutex<Requests>,
    requested: Condvar,
}

#[derive(Default)]
struct Requests {
    /// Something has happened since the thread last looked.
    is_stale: bool,
    is_asleep: bool,
    is_closed: bool,
}

impl Signals {
    /// Called after work has been put on the device. Returns true if the caller is to start a thread.
    pub(super) fn note_work(&self) -> bool {
        // The backlog's lock orders these loads after anything that the thread did without seeing
        // the new work.
        if !self.is_running.load(Ordering::Acquire) && !self.is_running.swap(true, Ordering::AcqRel)
        {
            return true;
        }
        if self.is_demanded.load(Ordering::Relaxed) {
            self.request(|_| {});
        }
        false
    }

    /// The thread that [`Self::note_work`] asked for could not be started.
    pub(super) fn note_failed_start(&self) {
        self.is_running.store(false, Ordering::Release);
    }

    /// Called by a thread that has found no work. Returns false if it has to go on after all.
    pub(super) fn may_end(&self, has_work: impl FnOnce() -> bool) -> bool {
        self.is_running.swap(false, Ordering::AcqRel);
        // A command may have come in while the flag was still set.
        !has_work() || self.is_running.swap(true, Ordering::AcqRel)
    }

    pub(super) fn demand(&self) {
        self.request(|_| self.is_demanded.store(true, Ordering::Relaxed));
    }

    pub(super) fn close(&self) {
        self.request(|requests| requests.is_closed = true);
    }

    /// Makes a change under the lock, and wakes the thread.
    fn request(&self, change: impl FnOnce(&mut Requests)) {
        let mut requests = self.requests.lock();
        change(&mut requests);
        requests.is_stale = true;
        if std::mem::take(&mut requests.is_asleep) {
            self.requested.notify_all();
        }
    }

    /// Returns whether the thread should wait on the device, and whether the queue is closed.
    pub(super) fn take_requests(&self) -> (bool, bool) {
        let mut requests = self.requests.lock();
        requests.is_stale = false;
        (
            self.is_demanded.load(Ordering::Relaxed) || requests.is_closed,
            requests.is_closed,
        )
    }

    /// Sleeps for a tick, unless there is news. With nothing unfinished, any demand has been met.
    pub(super) fn rest(&self, tick: Duration, is_drained: bool) {
        let mut requests = self.requests.lock();
        if !requests.is_stale {
            self.is_demanded.fetch_and(!is_drained, Ordering::Relaxed);
            requests.is_asleep = true;
            self.requested.wait_for(requests, tick).is_asleep = false;
        }
    }
}
