//! The held operations of one queue, and the submission thread's states.
//!
//! One thread adds operations. Whichever thread has the [`Turn`] issues them. Nothing here calls a
//! driver, starts a thread or reads a clock, and the loom models compile this very file.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::sync::{AtomicU64, Condvar, Mutex, MutexGuard};

/// How many operations each list keeps room for while the thread sleeps.
const KEPT_ROOM: usize = 256;
const NOBODY: u64 = u64::MAX;

pub(super) struct Backlog<T> {
    /// How many operations have been added, whether they were held or not.
    added: AtomicU64,
    /// How many of them the driver has.
    issued: AtomicU64,
    /// The lowest count of issued operations that a sleeping thread waits for.
    awaited: AtomicU64,
    state: Mutex<State<T>>,
    thread_called: Condvar,
    progressed: Condvar,
    /// The oldest held operations. Taking them in batches keeps the adding thread's lock free.
    batch: Mutex<VecDeque<T>>,
}

struct State<T> {
    incoming: VecDeque<T>,
    thread: Thread,
}

/// What the submission thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Thread {
    /// It has not been started, or has ended for want of work.
    Absent,
    Asleep,
    /// It is starting or waking.
    Called,
    Awake,
    /// It has ended for good.
    Dismissed,
}

/// The right to issue held operations.
pub(super) struct Turn<'a, T> {
    backlog: &'a Backlog<T>,
    batch: MutexGuard<'a, VecDeque<T>>,
}

impl<T> Backlog<T> {
    pub(super) fn new() -> Self {
        Self {
            added: AtomicU64::new(0),
            issued: AtomicU64::new(0),
            awaited: AtomicU64::new(NOBODY),
            state: Mutex::new(State {
                incoming: VecDeque::new(),
                thread: Thread::Absent,
            }),
            thread_called: Condvar::new(),
            progressed: Condvar::new(),
            batch: Mutex::new(VecDeque::new()),
        }
    }

    pub(super) fn issued(&self) -> u64 {
        self.issued.load(Ordering::Acquire)
    }

    /// How many operations are held.
    pub(super) fn len(&self) -> u64 {
        let added = self.added.load(Ordering::Acquire);
        added.saturating_sub(self.issued())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Counts an operation that the adding thread has issued itself, while none was held.
    pub(super) fn count_issued_at_once(&self) {
        let count = self.added.load(Ordering::Relaxed) + 1;
        // In this order, no other thread ever takes the operation for a held one.
        self.issued.store(count, Ordering::Release);
        self.added.store(count, Ordering::Release);
    }

    /// Holds an operation, and returns what the thread is doing.
    pub(super) fn push(&self, operation: T) -> Result<Thread, std::collections::TryReserveError> {
        let mut state = self.state.lock();
        state.incoming.try_reserve(1)?;
        state.incoming.push_back(operation);
        let count = self.added.load(Ordering::Relaxed) + 1;
        self.added.store(count, Ordering::Release);
        Ok(state.thread)
    }

    pub(super) fn take_turn(&self) -> Turn<'_, T> {
        Turn {
            backlog: self,
            batch: self.batch.lock(),
        }
    }

    pub(super) fn try_take_turn(&self) -> Option<Turn<'_, T>> {
        Some(Turn {
            backlog: self,
            batch: self.batch.try_lock()?,
        })
    }

    /// Wakes the thread, or has `start` start it. Returns what it is doing now.
    pub(super) fn call_thread(&self, start: impl FnOnce() -> bool) -> Thread {
        let mut state = self.state.lock();
        if state.thread == Thread::Asleep {
            state.thread = Thread::Called;
            self.thread_called.notify_all();
        } else if state.thread == Thread::Absent && start() {
            state.thread = Thread::Called;
        }
        state.thread
    }

    /// Called by the thread when it starts or has nothing to issue. It sleeps unless there is work
    /// or it has been called. Returns false if the thread is to end.
    pub(super) fn rest(&self, lifetime: Duration) -> bool {
        let mut state = self.state.lock();
        if state.thread == Thread::Awake && self.is_empty() {
            state.thread = Thread::Asleep;
            state.incoming.shrink_to(KEPT_ROOM);
            state = self.thread_called.wait_for(state, lifetime);
        }
        state.thread = match state.thread {
            Thread::Called | Thread::Awake => Thread::Awake,
            Thread::Asleep | Thread::Absent => Thread::Absent,
            Thread::Dismissed => Thread::Dismissed,
        };
        state.thread == Thread::Awake
    }

    /// Ends the thread for good. Waiting threads wake, since they may have to issue in its place.
    pub(super) fn dismiss_thread(&self) {
        self.state.lock().thread = Thread::Dismissed;
        self.thread_called.notify_all();
        self.progressed.notify_all();
    }

    /// Sleeps until `target` operations have been issued, but no longer than `limit`. It may return
    /// early.
    pub(super) fn sleep_until_issued(&self, target: u64, limit: Duration) {
        let state = self.state.lock();
        self.awaited.fetch_min(target, Ordering::AcqRel);
        // Reading by an update orders this with the update in `Turn::pop`: one side sees the other.
        if self.issued.fetch_add(0, Ordering::AcqRel) < target {
            drop(self.progressed.wait_for(state, limit));
        }
    }
}

impl<T> Turn<'_, T> {
    /// The oldest held operation.
    pub(super) fn front(&mut self) -> Option<&T> {
        if self.batch.is_empty() {
            std::mem::swap(&mut *self.batch, &mut self.backlog.state.lock().incoming);
        }
        self.batch.front()
    }

    /// Notes that the oldest held operation has been issued.
    pub(super) fn pop(&mut self) {
        let backlog = self.backlog;
        self.batch.pop_front();
        let issued = backlog.issued.fetch_add(1, Ordering::AcqRel) + 1;
        if issued >= backlog.awaited.load(Ordering::Acquire) {
            let _state = backlog.state.lock();
            backlog.awaited.store(NOBODY, Ordering::Release);
            backlog.progressed.notify_all();
        }
    }
}
