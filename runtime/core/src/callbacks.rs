//! Runs the application's callbacks, in order, on a thread that holds none of the runtime's locks.
//!
//! A callback may block, call the runtime or exit. If one takes long, another thread takes over
//! the rest.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::process;
use crate::sync::{Condvar, Mutex};

/// How long a callback may hold up the others, or a thread that has finished waiting.
const PATIENCE: Duration = Duration::from_millis(100);
const IDLE_LIFETIME: Duration = Duration::from_millis(500);
const MAX_THREADS: usize = 64;

type Callback = Box<dyn FnOnce() + Send>;

struct Dispatcher {
    pending: VecDeque<Callback>,
    /// When the callback that holds the turn began, and its number.
    running: Option<(Instant, u64)>,
    started: u64,
    threads: usize,
    idle_threads: usize,
}

static DISPATCHER: Mutex<Dispatcher> = Mutex::new(Dispatcher {
    pending: VecDeque::new(),
    running: None,
    started: 0,
    threads: 0,
    idle_threads: 0,
});
static CHANGED: Condvar = Condvar::new();
static POSTED: AtomicU64 = AtomicU64::new(0);
/// How many callbacks have returned or been given up on.
static SETTLED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_DISPATCHER: Cell<bool> = const { Cell::new(false) };
    static IN_SCHEDULER: Cell<bool> = const { Cell::new(false) };
}

/// Runs `callback` soon, after those posted before it.
pub fn post(callback: impl FnOnce() + Send + 'static) {
    if process::forked() {
        return;
    }
    let mut dispatcher = DISPATCHER.lock();
    dispatcher.pending.push_back(Box::new(callback));
    POSTED.fetch_add(1, Ordering::Release);
    dispatcher.keep_a_thread_ready();
    CHANGED.notify_all();
}

/// Runs `callback` at once if the application itself caused it, such as by releasing an idle
/// object; posts it if this thread is in the middle of scheduling commands.
pub fn run_or_post(callback: impl FnOnce() + Send + 'static) {
    if IN_SCHEDULER.get() {
        post(callback);
    } else {
        callback();
    }
}

/// Runs `body` with [`run_or_post`] set to post.
pub(crate) fn deferring<T>(body: impl FnOnce() -> T) -> T {
    let outer = IN_SCHEDULER.replace(true);
    let result = body();
    IN_SCHEDULER.set(outer);
    result
}

/// Gives the callbacks posted so far a moment to return.
///
/// Many programs assume that callbacks have run once a wait returns. Others hold a lock that their
/// callback needs, so this cannot wait for ever.
pub(crate) fn settle() {
    let target = POSTED.load(Ordering::Acquire);
    if SETTLED.load(Ordering::Acquire) >= target || IS_DISPATCHER.get() {
        return;
    }
    let deadline = Instant::now() + PATIENCE;
    let mut dispatcher = DISPATCHER.lock();
    while SETTLED.load(Ordering::Acquire) < target {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            // Or every later wait would pay again for a callback that blocks.
            dispatcher.end_overdue_turn();
            return;
        };
        dispatcher = CHANGED.wait_for(dispatcher, left);
    }
}

impl Dispatcher {
    fn keep_a_thread_ready(&mut self) {
        let needed = !self.pending.is_empty() && self.idle_threads == 0;
        if needed && self.threads < MAX_THREADS && process::spawn("gantry-callback", serve).is_ok()
        {
            self.threads += 1;
            self.idle_threads += 1;
        }
    }

    /// Gives up on the running callback, if it has had its time.
    fn end_overdue_turn(&mut self) {
        let overdue = self
            .running
            .take_if(|(since, _)| since.elapsed() >= PATIENCE);
        if let Some((_, number)) = overdue {
            SETTLED.store(number, Ordering::Release);
        }
    }

    /// Takes the next callback, unless an earlier one still has the turn.
    fn take_turn(&mut self) -> Option<(Callback, u64)> {
        self.end_overdue_turn();
        if self.running.is_some() {
            return None;
        }
        let callback = self.pending.pop_front()?;
        self.started += 1;
        self.running = Some((Instant::now(), self.started));
        Some((callback, self.started))
    }
}

fn serve() {
    IS_DISPATCHER.set(true);
    let mut idle_since = Instant::now();
    let mut dispatcher = DISPATCHER.lock();
    while !dispatcher.pending.is_empty() || idle_since.elapsed() < IDLE_LIFETIME {
        let Some((callback, number)) = dispatcher.take_turn() else {
            dispatcher = CHANGED.wait_for(dispatcher, PATIENCE);
            continue;
        };
        dispatcher.idle_threads -= 1;
        dispatcher.keep_a_thread_ready();
        drop(dispatcher);
        // The panic hook has reported it; the other callbacks must still run.
        let _ = catch_unwind(AssertUnwindSafe(callback));
        idle_since = Instant::now();
        dispatcher = DISPATCHER.lock();
        dispatcher.idle_threads += 1;
        if dispatcher.running.is_some_and(|(_, turn)| turn == number) {
            dispatcher.running = None;
            SETTLED.store(number, Ordering::Release);
            CHANGED.notify_all();
        }
    }
    dispatcher.threads -= 1;
    dispatcher.idle_threads -= 1;
}
