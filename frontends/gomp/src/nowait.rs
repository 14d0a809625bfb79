//! `target nowait` regions, which run on helper threads as any other region does on its caller's.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Once};
use std::time::Duration;

use gantry_core::Result;
use gantry_os::Pool;

use crate::failure::{on_exit, or_end_process};
use crate::libgomp;

/// As many as clang's runtime has for this.
const THREADS: usize = 8;

static HELPERS: Pool = Pool::new("gantry-nowait");

thread_local! {
    /// Each region that this thread has started holds a reference until libgomp knows of its end.
    static STARTED: Arc<()> = Arc::default();
}

/// Runs `region` soon, and then tells libgomp that `task` has ended.
pub(crate) fn start(task: usize, region: impl FnOnce() -> Result<()> + Send + 'static) {
    static WATCH: Once = Once::new();
    // SAFETY: the library is never unloaded, so the handlers stay valid.
    WATCH.call_once(|| unsafe {
        on_exit(await_regions, std::ptr::null_mut());
        libc::pthread_atfork(Some(before_fork), None, None);
    });
    let started = STARTED.try_with(Arc::clone);
    let job = move || {
        or_end_process("target region", region);
        // SAFETY: libgomp has passed the task, and waits for this call.
        unsafe { (libgomp::get().complete_task)(task) };
        drop(started);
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

/// The child would wait for ever for a region whose helper it does not have.
extern "C" fn before_fork() {
    while STARTED.try_with(Arc::strong_count).is_ok_and(|it| it > 1) {
        std::thread::sleep(Duration::from_micros(100));
    }
}
