//! Shutting down: the `fini` hooks run last, once, and within a time limit.

use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use gantry_os::fork;

use super::inventory;
use crate::exit::{DEVICE_FINI_LIMIT, IS_EXITING, PLUGIN_FINI_LIMIT};
use crate::sync::{Condvar, Mutex};
use crate::{Device, process};

/// How long a running hook gets to return before its device is skipped.
const HOOK_GRACE: Duration = Duration::from_millis(250);

static ARMED: AtomicBool = AtomicBool::new(false);
static LISTENERS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = schedule_shutdown;

/// Notes that a plugin has been loaded, so that exit has work to do.
pub(super) fn arm() {
    // The reference keeps the linker from dropping the destructor's object file.
    std::hint::black_box(&DESTRUCTOR);
    ARMED.store(true, Ordering::Release);
}

/// Calls `listener` when the runtime shuts down, after the application's exit handlers and before any
/// `fini` hook. It must not wait.
pub fn on_shutdown(listener: fn()) {
    LISTENERS.lock().push(listener);
}

/// Runs among the libraries' destructors, after the application's exit handlers. A handler that is
/// registered now runs after the remaining destructors too, and they may still use the runtime.
extern "C" fn schedule_shutdown() {
    if ARMED.load(Ordering::Acquire) && !fork::is_torn() && !at_exit(shut_down) {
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
        let listeners = std::mem::take(&mut *LISTENERS.lock());
        listeners.iter().for_each(|listener| listener());
        let plugins = inventory::started();
        let devices = plugins.iter().flat_map(|plugin| plugin.devices());
        let ready: Vec<Device> = devices.filter(|device| device.close()).collect();
        run_bounded(ready, DEVICE_FINI_LIMIT, |device| {
            device.finalise(HOOK_GRACE)
        });
        run_bounded(plugins, PLUGIN_FINI_LIMIT, |plugin| {
            // A lost device has no fini of its own, but a `wait` of it may be about to time out.
            if plugin.devices().all(|device| device.falls_idle(HOOK_GRACE)) {
                plugin.plugin.finalise();
            }
        });
    });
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
