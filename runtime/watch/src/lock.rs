//! The lock around all that is known of the program's memory.
//!
//! It is taken inside `free` and in signal handlers. So it knows its owner, and uses no thread-local
//! storage, whose first use may call `free`.

use std::cell::UnsafeCell;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use crate::memory::Memory;

struct Guarded(UnsafeCell<Memory>);

// SAFETY: only the thread in `OWNER` uses it.
unsafe impl Sync for Guarded {}

static MEMORY: Guarded = Guarded(UnsafeCell::new(Memory::new()));
static OWNER: AtomicUsize = AtomicUsize::new(0);
/// Differs from this process's id in a child whose fork handler has yet to run.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// `None` if this thread is inside such a call already, or if nothing is watched.
pub(crate) fn with_memory<T>(body: impl FnOnce(&mut Memory) -> T) -> Option<T> {
    struct Held;
    impl Drop for Held {
        fn drop(&mut self) {
            OWNER.store(0, Ordering::Release);
        }
    }
    if !crate::is_on() || !acquire() {
        return None;
    }
    let _held = Held;
    static FORK_HANDLERS: Once = Once::new();
    FORK_HANDLERS.call_once(|| {
        PROCESS.store(std::process::id(), Ordering::Relaxed);
        // SAFETY: this library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    });
    // SAFETY: this thread has just become the owner.
    Some(body(unsafe { &mut *MEMORY.0.get() }))
}

fn acquire() -> bool {
    // SAFETY: this has no preconditions.
    let thread = unsafe { libc::pthread_self() } as usize;
    loop {
        match OWNER.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed) {
            Ok(_) => return true,
            Err(owner) if owner == thread => return false,
            Err(_) if ![0, std::process::id()].contains(&PROCESS.load(Ordering::Relaxed)) => {
                return false;
            }
            Err(_) => std::thread::yield_now(),
        }
    }
}

/// A fork cannot hold the lock, since other fork handlers wait for threads that may need it.
extern "C" fn in_child() {
    PROCESS.store(std::process::id(), Ordering::Relaxed);
    if OWNER.load(Ordering::Relaxed) != 0 {
        // SAFETY: the owner is not in this process. What it has left half done is not dropped.
        unsafe { MEMORY.0.get().write(Memory::new()) };
        OWNER.store(0, Ordering::Release);
        crate::give_up("this process was forked while another thread was being checked");
    }
}
