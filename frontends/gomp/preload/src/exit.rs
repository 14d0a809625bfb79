//! Keeps devices that run host code in use until the process ends.
//!
//! libgomp registers an exit handler once it has found its devices, and ignores them after that has
//! run. Earlier handlers and the destructors of static objects run later, and would get the host's
//! stale data. For such devices the handler has nothing to do, so it is left out.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::lookup;

type Register = extern "C" fn(usize, *mut c_void, *mut c_void) -> c_int;

/// An address in the libgomp whose handler is about to come, or zero.
static LIBGOMP: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn leave_out_handler_of(libgomp: usize) {
    LIBGOMP.store(libgomp, Ordering::Relaxed);
}

/// What `atexit` and the constructors of static objects call.
#[unsafe(no_mangle)]
extern "C" fn __cxa_atexit(handler: usize, argument: *mut c_void, object: *mut c_void) -> c_int {
    let libgomp = LIBGOMP.load(Ordering::Relaxed);
    if libgomp != 0 && lookup::describe(handler) == lookup::describe(libgomp) {
        LIBGOMP.store(0, Ordering::Relaxed);
        return 0;
    }
    next_register().map_or(-1, |register| register(handler, argument, object))
}

/// This takes no lock of its own, since a caller may hold the dynamic loader's.
fn next_register() -> Option<Register> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if NEXT.load(Ordering::Relaxed) == 0 {
        // SAFETY: this looks only at libraries that are loaded.
        let next = unsafe { libc::dlsym(libc::RTLD_NEXT, c"__cxa_atexit".as_ptr()) };
        NEXT.store(next as usize, Ordering::Relaxed);
    }
    // SAFETY: that is the function's type, and zero is `None`.
    unsafe { std::mem::transmute::<usize, Option<Register>>(NEXT.load(Ordering::Relaxed)) }
}
