//! Shutting down: the `fini` hooks run last, once, and within a time limit.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gantry_abi::{GANTRY_OK, GantryStatus};

use crate::log::{self, Level};
use crate::sync::{Condvar, Mutex};
use crate::{Device, plugin, process};

/// How long a running hook gets to return before its device is skipped.
const HOOK_GRACE: Duration = Duration::from_millis(250);
const DEVICE_FINI_LIMIT: Duration = Duration::from_millis(900);
const PLUGIN_FINI_LIMIT: Duration = Duration::from_millis(500);
/// How long exit handlers get where they may be waiting for a thread that cannot go on.
const STUCK_EXIT_LIMIT: Duration = Duration::from_millis(1800);

static ARMED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    static HAS_GIVEN_UP: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = schedule_shutdown;

/// Notes that a plugin has been loaded, so that exit has work to do.
pub(crate) fn arm() {
    // The reference keeps the linker from dropping the destructor's object file.
    std::hint::black_box(&DESTRUCTOR);
    ARMED.store(true, Ordering::Release);
}

/// Runs among the libraries' destructors, after the application's exit handlers. A handler that is
/// registered now runs after the remaining destructors too, and they may still use the runtime.
extern "C" fn schedule_shutdown() {
    if ARMED.load(Ordering::Acquire) && !process::forked() && !at_exit(shut_down) {
        shut_down(0, std::ptr::null_mut());
    }
}

fn at_exit(handler: extern "C" fn(c_int, *mut c_void)) -> bool {
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { on_exit(handler, std::ptr::null_mut()) == 0 }
}

extern "C" fn shut_down(_status: c_int, _argument: *mut c_void) {
    IS_EXITING.set(true);
    let _ = std::panic::catch_unwind(|| {
        crate::device::abandon_interrupted_hook();
        let plugins = plugin::started();
        let devices = plugins.iter().flat_map(|plugin| plugin.devices());
        let ready: Vec<Device> = devices.filter(|device| device.close()).collect();
        run_bounded(ready, DEVICE_FINI_LIMIT, |device| {
            device.finalise(HOOK_GRACE)
        });
        run_bounded(plugins, PLUGIN_FINI_LIMIT, |plugin| {
            // A lost device has no fini of its own, but a `wait` of it may be about to time out.
            if plugin.devices().all(|device| device.falls_idle(HOOK_GRACE)) {
                plugin.finalise();
            }
        });
    });
}

/// Says how a `fini` hook ended. `gantry check` reads these lines, since no caller is left to tell.
pub(crate) fn log_fini(owner: impl std::fmt::Display, status: GantryStatus) {
    if status == GANTRY_OK {
        return log::write(Level::Debug, format_args!("{owner}: fini succeeded"));
    }
    let cause = plugin::services::take_error(status);
    log::write(
        Level::Warning,
        format_args!("{owner}: fini failed: {cause}"),
    );
}

/// Runs `step` on each item, each on its own thread, and waits for them no longer than `limit`.
fn run_bounded<T: Send + 'static>(items: Vec<T>, limit: Duration, step: fn(T)) {
    let progress = Arc::new((Mutex::new(0), Condvar::new()));
    let mut expected = 0;
    for item in items {
        at_exit(stop_second_exit);
        let progress = Arc::clone(&progress);
        let started = process::spawn("gantry-fini", move || {
            step(item);
            *progress.0.lock() += 1;
            progress.1.notify_all();
        });
        expected += usize::from(started.is_ok());
    }
    let deadline = Instant::now() + limit;
    let mut finished = progress.0.lock();
    while *finished < expected
        && let Some(left) = deadline.checked_duration_since(Instant::now())
    {
        finished = progress.1.wait_for(finished, left);
    }
}

/// A `fini` hook that calls `exit` meets this handler first, so the program keeps its own status.
extern "C" fn stop_second_exit(_status: c_int, _argument: *mut c_void) {
    while !IS_EXITING.get() {
        std::thread::sleep(Duration::MAX);
    }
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
