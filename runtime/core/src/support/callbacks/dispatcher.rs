//! The threads that run callbacks. All scopes share them, and one more starts whenever all are busy.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gantry_os::fork::PerProcess;

use super::Scope;
use crate::sync::{Condvar, Mutex, MutexGuard};
use crate::{process, unattended};

/// How long a callback may hold up the others, or a thread that has finished waiting.
const PATIENCE: Duration = Duration::from_millis(100);
const IDLE_LIFETIME: Duration = Duration::from_millis(500);
/// Waking a thread can take longer than a short kernel. So a thread spins this long for a callback
/// that is expected, and a wait this long for one to return.
const EXPECTING_SPIN: Duration = Duration::from_millis(1);
const SETTLING_SPIN: Duration = Duration::from_micros(100);
/// Spinning needs a core each for the application, a queue's watcher and the callback.
const CORES_FOR_SPINNING: usize = 3;

type Callback = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Dispatcher {
    /// One for each scope that has unsettled callbacks.
    sequences: Vec<Sequence>,
    idle_threads: usize,
    /// No thread could be started, so the pending callbacks have been left to waiting threads.
    is_unattended: bool,
    /// The next thread that falls idle is to spin.
    is_expecting: bool,
}

struct Sequence {
    scope: Scope,
    pending: VecDeque<Callback>,
    /// When the first unsettled callback began, if it has.
    running_since: Option<Instant>,
}

/// A callback whose turn has come.
struct Turn {
    scope: Scope,
    number: u64,
    callback: Callback,
}

static DISPATCHER: PerProcess<Mutex<Dispatcher>> = PerProcess::new();
static CHANGED: Condvar = Condvar::new();
/// Counts the callbacks of all scopes, for a thread that spins without the lock.
static POSTS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Returns the callback's number in its scope.
pub(super) fn post(scope: &Scope, callback: Callback) -> u64 {
    let mut dispatcher = DISPATCHER.lock();
    match dispatcher.sequence_of(scope) {
        Some(sequence) => sequence.pending.push_back(callback),
        None => dispatcher.sequences.push(Sequence {
            scope: scope.clone(),
            pending: [callback].into(),
            running_since: None,
        }),
    }
    let number = scope.counts().posted.fetch_add(1, Ordering::Release) + 1;
    dispatcher.keep_a_thread_ready();
    drop(dispatcher);
    POSTS.fetch_add(1, Ordering::Relaxed);
    CHANGED.notify_all();
    number
}

/// Says that a callback may soon be posted.
pub(crate) fn expect() {
    if may_spin() {
        DISPATCHER.lock().is_expecting = true;
        CHANGED.notify_one();
    }
}

fn may_spin() -> bool {
    gantry_os::limits::threads() >= CORES_FOR_SPINNING
}

/// Returns whether `condition` has come true within `limit`.
fn spin_until(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() >= limit {
            return false;
        }
        std::hint::spin_loop();
    }
    true
}

/// Waits for a scope's callbacks up to `number`, but no longer than [`PATIENCE`].
pub(super) fn settle(scope: &Scope, number: u64) {
    let is_settled = || scope.counts().settled.load(Ordering::Acquire) >= number;
    if is_settled() || IS_IN_CALLBACK.get() {
        return;
    }
    unattended::attend();
    if may_spin() && spin_until(SETTLING_SPIN, is_settled) {
        return;
    }
    let deadline = Instant::now() + PATIENCE;
    let mut dispatcher = DISPATCHER.lock();
    while !is_settled() {
        let Some(left) = deadline.checked_duration_since(Instant::now()) else {
            // A callback that blocks would otherwise delay every later wait too.
            return dispatcher.end_overdue_turns();
        };
        dispatcher = CHANGED.wait_for(dispatcher, left);
    }
}

impl Dispatcher {
    fn sequence_of(&mut self, scope: &Scope) -> Option<&mut Sequence> {
        self.sequences.iter_mut().find(|it| it.scope.is(scope))
    }

    fn has_pending(&self) -> bool {
        self.sequences.iter().any(|it| !it.pending.is_empty())
    }

    fn keep_a_thread_ready(&mut self) {
        if self.idle_threads > 0 || !self.has_pending() {
            return;
        }
        if process::spawn("gantry-callback", serve).is_ok() {
            self.idle_threads += 1;
        } else if !std::mem::replace(&mut self.is_unattended, true) {
            unattended::leave(serve_without_thread);
        }
    }

    /// Gives up on the running callbacks that have had their time.
    fn end_overdue_turns(&mut self) {
        for sequence in &mut self.sequences {
            if sequence
                .running_since
                .is_some_and(|since| since.elapsed() >= PATIENCE)
            {
                sequence.end_turn();
            }
        }
        self.forget_settled_scopes();
    }

    fn forget_settled_scopes(&mut self) {
        let is_unsettled = |it: &Sequence| it.running_since.is_some() || !it.pending.is_empty();
        self.sequences.retain(is_unsettled);
    }

    /// Takes the next callback of a scope in which no earlier one still has the turn.
    fn take_turn(&mut self) -> Option<Turn> {
        self.end_overdue_turns();
        let mut sequences = self.sequences.iter_mut();
        let sequence = sequences.find(|it| it.running_since.is_none())?;
        let callback = sequence.pending.pop_front()?;
        sequence.running_since = Some(Instant::now());
        Some(Turn {
            scope: sequence.scope.clone(),
            number: sequence.first_unsettled(),
            callback,
        })
    }
}

impl Sequence {
    fn first_unsettled(&self) -> u64 {
        self.scope.counts().settled.load(Ordering::Relaxed) + 1
    }

    fn end_turn(&mut self) {
        self.running_since = None;
        self.scope.counts().settled.fetch_add(1, Ordering::Release);
        CHANGED.notify_all();
    }
}

impl Turn {
    /// Lets go of the lock while the callback runs.
    fn run(self, dispatcher: MutexGuard<'_, Dispatcher>) -> MutexGuard<'static, Dispatcher> {
        drop(dispatcher);
        let outer = IS_IN_CALLBACK.replace(true);
        // The panic hook has reported it; the other callbacks must still run.
        let _ = catch_unwind(AssertUnwindSafe(self.callback));
        IS_IN_CALLBACK.set(outer);
        let mut dispatcher = DISPATCHER.lock();
        if let Some(sequence) = dispatcher.sequence_of(&self.scope)
            && sequence.first_unsettled() == self.number
        {
            sequence.end_turn();
            dispatcher.forget_settled_scopes();
        }
        dispatcher
    }
}

fn serve() {
    let mut idle_since = Instant::now();
    let mut dispatcher = DISPATCHER.lock();
    while dispatcher.has_pending() || idle_since.elapsed() < IDLE_LIFETIME {
        let Some(turn) = dispatcher.take_turn() else {
            dispatcher = await_post(dispatcher);
            continue;
        };
        dispatcher.idle_threads -= 1;
        dispatcher.keep_a_thread_ready();
        dispatcher = turn.run(dispatcher);
        dispatcher.idle_threads += 1;
        idle_since = Instant::now();
    }
    dispatcher.idle_threads -= 1;
}

fn await_post(mut dispatcher: MutexGuard<'static, Dispatcher>) -> MutexGuard<'static, Dispatcher> {
    if !std::mem::take(&mut dispatcher.is_expecting) {
        return CHANGED.wait_for(dispatcher, PATIENCE);
    }
    let posts = POSTS.load(Ordering::Relaxed);
    drop(dispatcher);
    spin_until(EXPECTING_SPIN, || POSTS.load(Ordering::Relaxed) != posts);
    DISPATCHER.lock()
}

fn serve_without_thread() {
    let mut dispatcher = DISPATCHER.lock();
    dispatcher.is_unattended = false;
    dispatcher.keep_a_thread_ready();
    while dispatcher.idle_threads == 0
        && let Some(turn) = dispatcher.take_turn()
    {
        dispatcher = turn.run(dispatcher);
    }
}
