//! Runs the application's callbacks, on a thread that holds none of the runtime's locks.
//!
//! The callbacks of one [`Scope`] run in order. A callback may block, call the runtime or exit. If
//! one takes long, another thread takes over the rest.

mod dispatcher;

use std::cell::Cell;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use gantry_os::fork::{Generation, PerProcess};

pub(crate) use dispatcher::expect;

/// Callbacks that run one after another, and that never hold up those of another scope or its waits.
/// The default is one scope for the whole process.
#[derive(Clone, Default)]
pub struct Scope(Option<Arc<PerProcess<Counts>>>);

/// A scope's callbacks are numbered from 1. Both counts change only under the dispatcher's lock.
#[derive(Default)]
struct Counts {
    posted: AtomicU64,
    /// How many have returned or been given up on.
    settled: AtomicU64,
}

impl Scope {
    /// A scope that shares nothing with any other.
    pub fn separate() -> Self {
        Self(Some(Arc::default()))
    }

    fn counts(&self) -> &Counts {
        static PROCESS: PerProcess<Counts> = PerProcess::new();
        self.0.as_deref().unwrap_or(&PROCESS)
    }

    fn is(&self, other: &Self) -> bool {
        ptr::eq(self.counts(), other.counts())
    }

    fn settle_all(&self) {
        dispatcher::settle(self, self.counts().posted.load(Ordering::Acquire));
    }
}

/// A queue or a user event, as the cause of callbacks.
pub(crate) struct Source {
    pub(crate) generation: Generation,
    scope: Scope,
    /// The number of its latest callback.
    latest: AtomicU64,
    /// Its commands have waited for the events of another source.
    follows_others: AtomicBool,
}

thread_local! {
    /// The source whose commands this thread is scheduling, or null.
    static SCHEDULING: Cell<*const Source> = const { Cell::new(ptr::null()) };
}

impl Source {
    pub(crate) fn new(scope: Scope) -> Self {
        Self {
            generation: Generation::current(),
            scope,
            latest: AtomicU64::new(0),
            follows_others: AtomicBool::new(false),
        }
    }

    pub(crate) fn post(&self, callback: impl FnOnce() + Send + 'static) {
        let number = dispatcher::post(&self.scope, Box::new(callback));
        self.latest.fetch_max(number, Ordering::AcqRel);
    }

    /// Makes [`Self::settle`] cover the whole scope, since the end of a command of this source now
    /// tells the application that other sources' events have ended too.
    pub(crate) fn follow_others(&self) {
        self.follows_others.store(true, Ordering::Relaxed);
    }

    /// Runs `body` with [`run_or_post`] set to post to this source.
    pub(crate) fn deferring<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Restore(*const Source);

        impl Drop for Restore {
            fn drop(&mut self) {
                SCHEDULING.set(self.0);
            }
        }

        let _restore = Restore(SCHEDULING.replace(self));
        body()
    }

    /// Gives the callbacks that a finished wait has caused a moment to return.
    ///
    /// Many programs assume that callbacks have run once a wait returns. Others hold a lock that
    /// their callback needs, so this cannot wait for ever.
    pub(crate) fn settle(&self, has_failed: bool) {
        if has_failed {
            // The loss of a device is announced in the default scope.
            Scope::default().settle_all();
        }
        if self.follows_others.load(Ordering::Relaxed) {
            self.scope.settle_all();
        } else {
            dispatcher::settle(&self.scope, self.latest.load(Ordering::Acquire));
        }
    }
}

/// Runs `callback` soon, after those posted before it to the default scope.
pub fn post(callback: impl FnOnce() + Send + 'static) {
    dispatcher::post(&Scope::default(), Box::new(callback));
}

/// Runs `callback` at once if the application itself caused it, such as by releasing an idle
/// object; posts it if this thread is in the middle of scheduling commands.
pub fn run_or_post(callback: impl FnOnce() + Send + 'static) {
    // SAFETY: the pointer is set only while `Source::deferring` borrows the source.
    match unsafe { SCHEDULING.get().as_ref() } {
        Some(source) => source.post(callback),
        None => callback(),
    }
}
