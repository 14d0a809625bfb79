//! Threads, memory, time and our own location, as the core and the plugins both need them.

mod location;
mod shared_object;

use std::ptr::NonNull;
use std::thread::JoinHandle;

pub use location::{installation_root, loaded_name, own_file};
pub use shared_object::open_shared_object;

/// Enough for a kernel, or for an application's callback.
const STACK_BYTES: usize = 8 << 20;
const HUGE_PAGE: usize = 2 << 20;
const ALIGNMENT: usize = 128;

/// Starts a thread that leaves the application's signals to the application's threads.
pub fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    let builder = std::thread::Builder::new()
        .name(name.to_owned())
        .stack_size(STACK_BYTES);
    // SAFETY: the sets are plain data, and the caller's mask is put back. A new thread inherits
    // its mask, so there is no moment in which it could take a signal.
    unsafe {
        let (mut blocked, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut blocked);
        // Blocking these would turn a fault into a kill that no handler sees.
        for fault in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGFPE,
            libc::SIGILL,
            libc::SIGTRAP,
        ] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut original);
        let thread = builder.spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
        thread
    }
}

/// Nanoseconds of `CLOCK_MONOTONIC`, the clock that event times use.
pub fn now_ns() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Uninitialised memory, aligned to 128 bytes, and on huge pages if it is large.
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    let is_huge = size >= 2 * HUGE_PAGE;
    let alignment = if is_huge { HUGE_PAGE } else { ALIGNMENT };
    let mut pointer = std::ptr::null_mut();
    // SAFETY: the alignment is a power of two, and the advice covers only the new block.
    unsafe {
        if libc::posix_memalign(&mut pointer, alignment, size.max(1)) != 0 {
            return None;
        }
        if is_huge {
            libc::madvise(pointer, size, libc::MADV_HUGEPAGE);
        }
    }
    NonNull::new(pointer.cast())
}

/// Frees memory from [`allocate`].
///
/// # Safety
///
/// `pointer` came from [`allocate`], and is not used again.
pub unsafe fn free(pointer: *mut u8) {
    // SAFETY: the caller's promise.
    unsafe { libc::free(pointer.cast()) };
}
