//! The threads that wait for the compiler.

use gantry_core::exit_gate;
use gantry_os::{Pool, limits};

/// For code that a launch is waiting for.
static NEEDED: Pool = Pool::new("gantry-build");
const MAX_NEEDED_THREADS: usize = 16;

/// For what the application can do without, so it keeps most of the cores.
static OPTIONAL: Pool = Pool::new("gantry-build");
const MAX_OPTIONAL_THREADS: usize = 4;
const CORES_PER_OPTIONAL_THREAD: usize = 4;

/// Runs `job` whatever happens: on this thread, if no other can be had.
pub(crate) fn run_needed(job: impl FnOnce() + Send + 'static) {
    if let Some(job) = NEEDED.add(limits::threads().min(MAX_NEEDED_THREADS), Box::new(job)) {
        job();
    }
}

/// Runs `job`, unless the process has begun to exit by then. Without a thread, it waits for a later job's.
pub(crate) fn run_optional(job: impl FnOnce() + Send + 'static) {
    exit_gate::watch();
    let job = move || {
        if !exit_gate::is_closed() {
            job();
        }
    };
    let threads = (limits::threads() / CORES_PER_OPTIONAL_THREAD).clamp(1, MAX_OPTIONAL_THREADS);
    if let Some(job) = OPTIONAL.add(threads, Box::new(job)) {
        OPTIONAL.postpone(job);
    }
}
