//! `target nowait` regions, which run on helper threads as any other region does on its caller's.

use std::ffi::{c_int, c_void};
use std::sync::Once;

use gantry_core::Result;
use gantry_os::Pool;

use crate::failure::{on_exit, or_end_process};
use crate::libgomp;

/// As many as clang's runtime has for this.
const THREADS: usize = 8;

static HELPERS: Pool = Pool::new("gantry-nowait");

/// Runs `region` soon, and then tells libgomp that `task` has ended.
pub(crate) fn start(task: usize, region: impl FnOnce() -> Result<()> + Send + 'static) {
    static WATCH_EXIT: Once = Once::new();
    // SAFETY: the library is never unloaded, so the handler stays valid.
    WATCH_EXIT.call_once(|| _ = unsafe { on_exit(await_regions, std::ptr::null_mut()) });
    let job = move || {
        or_end_process("target region", region);
        // SAFETY: libgomp has passed the task, and waits for this call.
        unsafe { (libgomp::get().complete_task)(task) };
    };
    if let Some(job) = HELPERS.add(THREADS, Box::new(job)) {
        job();
    }
}

/// A program's tasks end before it does, but libgomp does not wait for those of the initial thread.
extern "C" fn await_regions(status: c_int, _argument: *mut c_void) {
    if status == 0 && HELPERS.is_in_use() {
        (libgomp::get().await_tasks)();
    }
}
