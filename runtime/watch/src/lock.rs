//! The lock around all that is known of the program's memory.
//!
//! It is taken inside `free` and in signal handlers. So it knows its owner, and uses no thread-local
//! storage, whose first use may call `free`.

use std::cell::UnsafeCell;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::memory::Memory;

struct Guarded(UnsafeCell<Memory>);

// SAFETY: only the thread in `OWNER` uses it.
unsafe impl Sync for Guarded {}

static MEMORY: Guarded = Guarded(UnsafeCell::new(Memory::new()));
static OWNER: AtomicUsize = AtomicUsize::new(0);

/// `None` if this thread is inside such a call already, or if nothing is watched.
pub(crate) fn with_memory<T>(body: impl FnOnce(&mut Memory) -> T) -> Option<T> {
    struct Held;
    impl Drop for Held {
        fn drop(&mut self) {
            release();
        }
    }
    if !crate::is_on() || !acquire() {
        return None;
    }
    let _held = Held;
    static FORK_HANDLERS: Once = Once::new();
    FORK_HANDLERS.call_once(|| {
        // SAFETY: this library is never unloaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(release), Some(release)) };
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
            Err(_) => std::thread::yield_now(),
        }
    }
}

extern "C" fn before_fork() {
    acquire();
}

extern "C" fn release() {
    OWNER.store(0, Ordering::Release);
}
