//! Ending the process, and what other threads do while it ends.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{log, process};

pub(crate) const DEVICE_FINI_LIMIT: Duration = Duration::from_millis(900);
pub(crate) const PLUGIN_FINI_LIMIT: Duration = Duration::from_millis(500);
/// How long exit handlers get where they may be waiting for a thread that cannot go on.
const STUCK_EXIT_LIMIT: Duration = Duration::from_millis(1800);

thread_local! {
    /// This thread is shutting the runtime down.
    pub(crate) static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    static HAS_GIVEN_UP: Cell<bool> = const { Cell::new(false) };
}

/// Holds back a thread that finds the runtime shut down. The process ends in a moment; an error
/// now could make the thread abort, or exit with another status.
pub(crate) fn yield_to_exit() {
    if !IS_EXITING.get() {
        std::thread::sleep(2 * (DEVICE_FINI_LIMIT + PLUGIN_FINI_LIMIT));
    }
}

/// Prints the cause of a failure that is about to end the process, unless one has been printed.
pub fn report_fatal(message: impl std::fmt::Display) {
    static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
    if !HAS_SPOKEN.swap(true, Ordering::Relaxed) {
        log::always(message);
    }
}

/// Reports `message` and exits with status 1, for a front end whose standard has no way to return
/// an error. The caller holds no lock.
///
/// An exit handler that fails in turn is cut short, and the remaining handlers still run.
pub fn end_process(message: impl std::fmt::Display) -> ! {
    report_fatal(message);
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    let is_first = !HAS_BEGUN.swap(true, Ordering::AcqRel);
    let is_ours_to_end = is_first || HAS_GIVEN_UP.get();
    if !process::is_main_thread() || !is_ours_to_end {
        // A thread pool's destructor may wait for this very thread.
        limit_exit(1);
    }
    if !is_ours_to_end {
        loop {
            std::thread::sleep(Duration::MAX);
        }
    }
    HAS_GIVEN_UP.set(true);
    // SAFETY: the C library lets an exit handler call `exit` again; Rust's own `exit` aborts.
    unsafe { libc::exit(1) }
}

/// Ends the process with `status` shortly, if its exit handlers have not done so by then.
pub fn limit_exit(status: c_int) {
    let end = move || {
        std::thread::sleep(STUCK_EXIT_LIMIT);
        // SAFETY: both calls are valid at any time.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status)
        }
    };
    // Without a thread, exit merely has no limit.
    let _ = process::spawn("gantry-exit", end);
}
