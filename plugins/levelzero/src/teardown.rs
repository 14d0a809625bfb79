//! Guards the process's exit against the destructor of Intel's driver.
//!
//! That destructor frees all the driver's objects and unmaps its memory. It runs before Gantry shuts
//! down, while other threads may still be inside hooks. It waits for running kernels without a limit,
//! and in a forked child an older one destroys the parent's objects. The plugin was loaded first, so
//! its own destructor runs just before. That keeps threads out of the driver, and skips the driver's
//! destructor if it would do harm.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use gantry_sdk::{Error, Result, lock};

use crate::engine::Engine;

/// How long the destructor waits for calls and batches that have begun.
const GRACE: Duration = Duration::from_millis(400);
/// Longer than the rest of the exit takes. An error before then could make a thread of the
/// application end the process with another status.
const REST_OF_EXIT: Duration = Duration::from_secs(3);

struct Owner {
    process: u32,
    is_safe_after_fork: bool,
    has_validation_layer: bool,
    /// Set once the driver has been left.
    is_driver_idle: OnceLock<bool>,
}

impl Owner {
    /// In the process that has started the driver, the first call leaves it.
    fn is_destructor_harmless(&self) -> bool {
        if self.process != std::process::id() {
            return self.is_safe_after_fork;
        }
        let leave = || std::panic::catch_unwind(leave_driver).unwrap_or(false);
        *self.is_driver_idle.get_or_init(leave)
    }
}

static OWNER: OnceLock<Owner> = OnceLock::new();
static ENGINES: Mutex<Vec<Arc<Engine>>> = Mutex::new(Vec::new());
static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static BEGAN: OnceLock<Instant> = OnceLock::new();
static CALLS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    /// The destructor waits for this thread, so it may go on calling the driver.
    static IS_ADMITTED: Cell<bool> = const { Cell::new(false) };
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = begin;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Notes that this process has started the driver.
pub(crate) fn prepare(is_safe_after_fork: bool) {
    extern "C" fn note_status(status: c_int, _argument: *mut c_void) {
        EXIT_STATUS.store(status, Ordering::Relaxed);
        // The validation layer is destroyed earlier than the driver, by the next exit handlers.
        if let Some(owner) = OWNER.get().filter(|owner| owner.has_validation_layer) {
            owner.is_destructor_harmless();
        }
    }
    // SAFETY: the plugin is never unloaded, so the handler stays valid.
    if unsafe { on_exit(note_status, std::ptr::null_mut()) } == 0 {
        OWNER.get_or_init(|| Owner {
            process: std::process::id(),
            is_safe_after_fork,
            has_validation_layer: std::env::var("ZE_ENABLE_VALIDATION_LAYER").as_deref() == Ok("1"),
            is_driver_idle: OnceLock::new(),
        });
    }
}

pub(crate) fn watch(engine: &Arc<Engine>) {
    lock(&ENGINES).push(Arc::clone(engine));
}

extern "C" fn begin() {
    if OWNER
        .get()
        .is_some_and(|owner| !owner.is_destructor_harmless())
    {
        // SAFETY: the C library lets a destructor call `exit` again. It then runs the remaining exit
        // handlers, among them Gantry's shutdown, but no further destructor.
        unsafe { libc::exit(EXIT_STATUS.load(Ordering::Relaxed)) }
    }
}

/// Returns whether the driver has fallen idle.
fn leave_driver() -> bool {
    IS_EXITING.set(true);
    let began = BEGAN.get_or_init(Instant::now);
    HAS_BEGUN.store(true, Ordering::SeqCst);
    loop {
        IS_ADMITTED.set(true);
        let is_idle = CALLS.load(Ordering::SeqCst) == 0
            && lock(&ENGINES).iter().all(|engine| engine.is_drained());
        IS_ADMITTED.set(false);
        if is_idle || began.elapsed() > GRACE {
            return is_idle;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn try_run<T>(work: impl FnOnce() -> T) -> Option<T> {
    if IS_ADMITTED.get() {
        return Some(work());
    }
    CALLS.fetch_add(1, Ordering::SeqCst);
    IS_ADMITTED.set(true);
    let result = (!HAS_BEGUN.load(Ordering::SeqCst)).then(work);
    IS_ADMITTED.set(false);
    CALLS.fetch_sub(1, Ordering::SeqCst);
    result
}

/// Whether the driver is gone, and this thread should not be told yet.
pub(crate) fn holds_back() -> bool {
    !IS_EXITING.get() && BEGAN.get().is_some_and(|it| it.elapsed() < REST_OF_EXIT)
}

fn gone() -> Error {
    Error::lost("the process is exiting, and the Level Zero driver has shut down")
}

/// Runs `work`, which calls the driver or touches its memory.
pub(crate) fn unless_begun<T>(work: impl FnOnce() -> T) -> Result<T> {
    try_run(work).ok_or_else(|| {
        if holds_back() {
            std::thread::sleep(REST_OF_EXIT);
        }
        gone()
    })
}

/// The same for work that can be left undone, such as a release or a look for progress. Its thread
/// goes on, so that it does not hold up Gantry's shutdown.
pub(crate) fn skip_if_begun(work: impl FnOnce() -> Result<()>) -> Result<()> {
    try_run(work).unwrap_or_else(|| if holds_back() { Ok(()) } else { Err(gone()) })
}
