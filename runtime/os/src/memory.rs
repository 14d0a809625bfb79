//! Host memory, and running out of it.
//!
//! Rust aborts the process when an allocation fails. So a reserve is held, which
//! [`ReserveAllocator`] gives up instead. The call in progress then finishes, and new work is
//! refused until [`has_reserve`] can take the reserve back.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, PoisonError};

const HUGE_PAGE: usize = 2 << 20;
const ALIGNMENT: usize = 128;
/// It is never touched, so it takes address space and no memory.
const RESERVE_BYTES: usize = 2 << 20;

/// It changes only under [`RESERVE_LOCK`].
static RESERVE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static RESERVE_LOCK: Mutex<()> = Mutex::new(());

/// Whether the reserve is in place, or could be taken now. If not, the host is out of memory.
#[inline]
pub fn has_reserve() -> bool {
    !RESERVE.load(Ordering::Relaxed).is_null() || take_reserve()
}

#[cold]
fn take_reserve() -> bool {
    let _lock = RESERVE_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    if RESERVE.load(Ordering::Relaxed).is_null() {
        // SAFETY: `malloc` has no preconditions.
        RESERVE.store(unsafe { libc::malloc(RESERVE_BYTES) }, Ordering::Relaxed);
    }
    !RESERVE.load(Ordering::Relaxed).is_null()
}

#[inline]
fn or_from_reserve(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let pointer = allocate();
    if pointer.is_null() {
        return from_reserve(allocate);
    }
    pointer
}

#[cold]
#[inline(never)]
fn from_reserve(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let _lock = RESERVE_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the reserve is null or came from `malloc`, and nothing else refers to it.
    unsafe { libc::free(RESERVE.swap(std::ptr::null_mut(), Ordering::Relaxed)) };
    allocate()
}

/// The system's allocator, which falls back on the reserve. It is for `#[global_allocator]`.
pub struct ReserveAllocator;

// SAFETY: every call goes to `System`, and one that has failed has had no effect.
unsafe impl GlobalAlloc for ReserveAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_from_reserve(move || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_from_reserve(move || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        or_from_reserve(move || unsafe { System.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Uninitialised memory, aligned to 128 bytes, and on huge pages if it is large. It never comes
/// out of the reserve.
pub fn allocate(size: usize) -> Option<NonNull<u8>> {
    if !has_reserve() {
        return None;
    }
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
