//! Keeps the threads of the runtime and its plugins from starting work in a driver while the process exits.
//!
//! A driver's exit handlers run before the runtime shuts down, and may free what such work uses.

use std::ffi::c_void;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gantry_os::fork::PerProcess;
use libloading::os::unix::Library;

use crate::process;
use crate::sync::{Condvar, Mutex};

/// How long exit waits for work that has begun.
const EXIT_LIMIT: Duration = Duration::from_millis(600);

/// It changes only under the lock of [`INSIDE`].
static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static INSIDE: PerProcess<Mutex<usize>> = PerProcess::new();
static LEFT: Condvar = Condvar::new();

/// Whether the process is exiting.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

/// Runs `work`, unless the process is exiting. Exit then waits for it.
pub fn unless_closed<T>(work: impl FnOnce() -> T) -> Option<T> {
    enter().then(|| {
        let result = work();
        leave();
        result
    })
}

/// Returns false if the process is exiting. Otherwise exit waits for the matching [`leave`].
pub(crate) fn enter() -> bool {
    let mut inside = INSIDE.lock();
    *inside += usize::from(!is_closed());
    !is_closed()
}

pub(crate) fn leave() {
    let mut inside = INSIDE.lock();
    *inside -= 1;
    if is_closed() {
        LEFT.notify_all();
    }
}

/// Called by the application's thread before it hands over such work.
///
/// An exit handler runs only after those that a driver registers later. The main thread's
/// destructors run before them all.
pub fn watch() {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::atexit(close) };
    });
    if process::is_main_thread() {
        static WATCHING_MAIN: Once = Once::new();
        WATCHING_MAIN.call_once(close_with_this_thread);
    }
}

/// Registers a thread-local destructor. Rust's own do not run at `exit` in `libgantry`, whose link
/// hides this function from them.
fn close_with_this_thread() {
    type Register = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, *const c_void);
    extern "C" fn destructor(_: *mut c_void) {
        close();
    }

    // SAFETY: that is the type of glibc's function, which takes any address in the destructor's library.
    unsafe {
        if let Ok(register) = Library::this().get::<Register>(b"__cxa_thread_atexit_impl\0") {
            register(
                destructor,
                std::ptr::null_mut(),
                destructor as *const c_void,
            );
        }
    }
}

extern "C" fn close() {
    let deadline = Instant::now() + EXIT_LIMIT;
    let mut inside = INSIDE.lock();
    if IS_CLOSED.swap(true, Ordering::Relaxed) {
        return;
    }
    while *inside > 0
        && let Some(left) = deadline.checked_duration_since(Instant::now())
    {
        inside = LEFT.wait_for(inside, left);
    }
}
