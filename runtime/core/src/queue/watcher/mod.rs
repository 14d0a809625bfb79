//! The thread that collects a queue's results when the application is not waiting for them.
//!
//! It normally looks in only now and then, so a launch costs no wake-up and a waiting caller has no
//! rival. While a callback or another device depends on the queue, it waits on the device instead.
//! It ends soon after the queue falls idle.

mod signals;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Scheduler;
use crate::device::stream::{WAIT_SLICE, Watchdog};
use crate::{process, unattended};
use signals::Signals;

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
    signals: Signals,
    /// No thread could be started, so polling the queue has been left to waiting threads.
    is_unattended: AtomicBool,
    /// Each thread has a share of this for as long as it has one of the queue.
    threads: Arc<()>,
}

impl Watcher {
    /// Makes sure that a thread watches `queue`, which has work on the device.
    pub(super) fn start(queue: &Arc<Scheduler>) {
        let watcher = &queue.watcher;
        if !watcher.signals.note_work() {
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
            watcher.signals.note_failed_start();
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
        self.signals.demand();
    }

    pub(super) fn close(&self) {
        self.signals.close();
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
}

fn watch(queue: &Arc<Scheduler>) {
    let signals = &queue.watcher.signals;
    let (mut idle_ticks, mut watchdog) = (0, Watchdog::default());
    let mut submitted = 0;
    loop {
        let (is_eager, is_closed) = signals.take_requests();
        if let Some(value) = queue.oldest_value() {
            idle_ticks = 0;
            if queue.oldest_is_fenced() {
                // It has not begun to run, and the other queue's watcher keeps the time.
                watchdog = Watchdog::default();
            }
            if watchdog
                .check(&queue.stream, || queue.oldest_kernels())
                .is_err()
            {
                queue.fail_all();
            } else if is_eager && queue.stream.completed() < value {
                queue.advance(value, WAIT_SLICE, false);
            } else if is_eager {
                // It has ended, and another thread may be about to retire it.
                queue.poll();
                if queue.oldest_value() == Some(value) {
                    signals.rest(TICK, false);
                }
            } else {
                signals.rest(TICK, false);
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
            signals.rest(TICK, queue.unfinished().events.is_empty());
            continue;
        }
        if signals.may_end(|| queue.oldest_value().is_some()) {
            return;
        }
    }
}
