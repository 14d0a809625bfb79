//! The thread that collects a queue's results when the application is not waiting for them.
//!
//! It normally looks in only now and then, so a launch costs no wake-up and a waiting caller has no
//! rival. While a callback or another device depends on the queue, it waits on the device instead.
//! It ends soon after the queue falls idle.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Scheduler;
use crate::device::stream::{WAIT_SLICE, Watchdog};
use crate::sync::{Condvar, Mutex};
use crate::{process, unattended};

const TICK: Duration = Duration::from_millis(10);
/// How many ticks it stays for once the queue is idle.
const IDLE_TICKS: u32 = 20;
/// The longest that closing an idle queue waits for the thread, which may be stuck in a hook.
const END_LIMIT: Duration = Duration::from_millis(250);
const END_STEP: Duration = Duration::from_micros(20);

thread_local! {
    static IS_WATCHER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct Watcher {
    is_running: AtomicBool,
    /// No thread could be started, so polling the queue has been left to waiting threads.
    is_unattended: AtomicBool,
    /// Someone depends on a command that may not have finished. It changes only under the lock.
    is_demanded: AtomicBool,
    requests: Mutex<Requests>,
    requested: Condvar,
    /// Each thread has a share of this for as long as it has one of the queue.
    threads: Arc<()>,
}

#[derive(Default)]
struct Requests {
    /// Something has happened since the thread last looked.
    is_stale: bool,
    is_asleep: bool,
    is_closed: bool,
}

impl Watcher {
    /// Makes sure that a thread watches `queue`, which has work on the device.
    pub(super) fn start(queue: &Arc<Scheduler>) {
        let watcher = &queue.watcher;
        // The backlog's lock orders these loads after anything that the thread did without
        // seeing the new work.
        let is_running = &watcher.is_running;
        if is_running.load(Ordering::Acquire) || is_running.swap(true, Ordering::AcqRel) {
            if watcher.is_demanded.load(Ordering::Relaxed) {
                watcher.request(|_| {});
            }
            return;
        }
        let (watched, share) = (Arc::clone(queue), Arc::clone(&watcher.threads));
        let body = move || {
            IS_WATCHER.set(true);
            watch(&watched);
            drop(watched);
            drop(share);
        };
        if process::spawn("gantry-queue", body).is_err() {
            // The next command tries again.
            watcher.is_running.store(false, Ordering::Release);
            Self::leave_unattended(queue);
        }
    }

    fn leave_unattended(queue: &Arc<Scheduler>) {
        if queue.watcher.is_unattended.swap(true, Ordering::AcqRel) {
            return;
        }
        let queue = Arc::downgrade(queue);
        unattended::leave(move || {
            if let Some(queue) = queue.upgrade() {
                queue.watcher.is_unattended.store(false, Ordering::Release);
                queue.poll();
            }
        });
    }

    pub(super) fn demand(&self) {
        self.request(|_| self.is_demanded.store(true, Ordering::Relaxed));
    }

    pub(super) fn close(&self) {
        self.request(|requests| requests.is_closed = true);
    }

    /// Waits for the thread of a closed, idle queue to let go of it. The plugin's queue is then
    /// destroyed by its last user, and not at some time that may lie after the process's exit.
    pub(super) fn await_end(&self) {
        let start = Instant::now();
        while Arc::strong_count(&self.threads) > 1
            && !IS_WATCHER.get()
            && start.elapsed() < END_LIMIT
        {
            std::thread::sleep(END_STEP);
        }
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
    fn take_requests(&self) -> (bool, bool) {
        let mut requests = self.requests.lock();
        requests.is_stale = false;
        (
            self.is_demanded.load(Ordering::Relaxed) || requests.is_closed,
            requests.is_closed,
        )
    }

    /// Sleeps for a tick, unless there is news. With nothing unfinished, any demand has been met.
    fn rest(&self, is_drained: bool) {
        let mut requests = self.requests.lock();
        if !requests.is_stale {
            self.is_demanded.fetch_and(!is_drained, Ordering::Relaxed);
            requests.is_asleep = true;
            self.requested.wait_for(requests, TICK).is_asleep = false;
        }
    }
}

fn watch(queue: &Arc<Scheduler>) {
    let watcher = &queue.watcher;
    let (mut idle_ticks, mut watchdog) = (0, Watchdog::default());
    let mut submitted = 0;
    loop {
        let (is_eager, is_closed) = watcher.take_requests();
        if let Some(value) = queue.oldest_value() {
            idle_ticks = 0;
            if queue.oldest_is_fenced() {
                // It has not begun to run, and the other queue's watcher keeps the time.
                watchdog = Watchdog::default();
            }
            if watchdog.check(&queue.stream).is_err() {
                queue.fail_all();
            } else if is_eager && queue.stream.completed() < value {
                queue.advance(value, WAIT_SLICE, false);
            } else if is_eager {
                // It has ended, and another thread may be about to retire it.
                queue.poll();
                if queue.oldest_value() == Some(value) {
                    watcher.rest(false);
                }
            } else {
                watcher.rest(false);
                queue.poll();
            }
            continue;
        }
        watchdog = Watchdog::default();
        let before = std::mem::replace(&mut submitted, queue.stream.submitted());
        idle_ticks = if before == submitted {
            idle_ticks + 1
        } else {
            0
        };
        if idle_ticks < IDLE_TICKS && !is_closed {
            watcher.rest(queue.unfinished().events.is_empty());
            continue;
        }
        watcher.is_running.swap(false, Ordering::AcqRel);
        // A command may have come in while the flag was still set.
        if queue.oldest_value().is_none() || watcher.is_running.swap(true, Ordering::AcqRel) {
            return;
        }
    }
}
