//! Lets a forked child go on without the threads on which LLVM's libomp runs `target nowait`.
//!
//! libomp starts afresh in a child, but forgets that its hidden helpers are gone. It would give them
//! tasks, and wait for them whenever a thread ends.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::route::required_definition;
use crate::trampoline::{Call, intercept};

/// `kmp_pause_status_t`.
const RESUME: c_int = 0;
const HARD_PAUSE: usize = 2;
const TASK_IS_TIED: usize = 1;

static ALLOCATE_TARGET_TASK: AtomicUsize = AtomicUsize::new(0);
static ALLOCATE_TASK: AtomicUsize = AtomicUsize::new(0);
static PAUSE: AtomicUsize = AtomicUsize::new(0);
static ARE_GONE: AtomicBool = AtomicBool::new(false);

intercept! {
    __kmpc_omp_target_task_alloc => target_task,
}

/// An ordinary task takes the same arguments, and runs on the program's own threads.
extern "C" fn target_task(call: &mut Call) -> usize {
    const FLAGS: usize = 2;
    if ALLOCATE_TARGET_TASK.load(Ordering::Acquire) == 0 {
        watch_forks(call.return_address);
    }
    if ARE_GONE.load(Ordering::Relaxed) {
        call.arguments[FLAGS] &= !TASK_IS_TIED;
        return ALLOCATE_TASK.load(Ordering::Relaxed);
    }
    ALLOCATE_TARGET_TASK.load(Ordering::Relaxed)
}

fn watch_forks(caller: usize) {
    let find = |name| required_definition(name, caller);
    ALLOCATE_TASK.store(find(c"__kmpc_omp_task_alloc"), Ordering::Relaxed);
    PAUSE.store(find(c"__kmpc_pause_resource"), Ordering::Relaxed);
    // SAFETY: this library is never unloaded. libomp has started, so its own handler runs first.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    ALLOCATE_TARGET_TASK.store(find(c"__kmpc_omp_target_task_alloc"), Ordering::Release);
}

/// libomp waits for its helpers only once, so a thread is sent into that wait and cancelled there.
/// A pause by a thread that libomp does not know does nothing else.
extern "C" fn in_child() {
    type Start = extern "C" fn(*mut c_void) -> *mut c_void;
    if ARE_GONE.swap(true, Ordering::Relaxed) {
        return;
    }
    let pause = PAUSE.load(Ordering::Relaxed);
    // SAFETY: the routine takes one integer, so it can start a thread. Cancelling that thread unwinds
    // only libomp's frames.
    unsafe {
        let (mut thread, level) = (0, HARD_PAUSE as *mut c_void);
        let start = std::mem::transmute::<usize, Start>(pause);
        if libc::pthread_create(&raw mut thread, std::ptr::null(), start, level) != 0 {
            return;
        }
        libc::pthread_cancel(thread);
        // A helper may have held the lock that comes before the wait.
        let deadline = libc::timespec {
            tv_sec: libc::time(std::ptr::null_mut()) + 2,
            tv_nsec: 0,
        };
        libc::pthread_timedjoin_np(thread, std::ptr::null_mut(), &raw const deadline);
        std::mem::transmute::<usize, extern "C" fn(c_int) -> c_int>(pause)(RESUME);
    }
}
