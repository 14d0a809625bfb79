//! Keeps devices in use for all of the program's exit handlers and destructors.
//!
//! Exit handlers run in reverse order, and both libgomp and a GPU's driver register theirs at the
//! program's first offload. Handlers and static objects from before that would find the device gone.
//! So libgomp's handler is left out, and a driver's are held back until its library is finalised.

use std::ffi::{CStr, c_int};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::{ATTACHMENT, lookup, try_lock};

/// How the names of the drivers' libraries start.
const DRIVERS: [&[u8]; 3] = [b"libcuda.so", b"libnvidia-", b"libhsa-runtime64.so"];

/// An address in the libgomp whose handler is about to come, or zero.
static LIBGOMP: AtomicUsize = AtomicUsize::new(0);
/// The drivers' handlers, in the order of their registration.
static HELD_BACK: Mutex<Vec<Handler>> = Mutex::new(Vec::new());
static HAS_REACHED_LIBRARIES: AtomicBool = AtomicBool::new(false);

struct Handler {
    function: usize,
    argument: usize,
    /// The `__dso_handle` of its library.
    library: usize,
}

pub(crate) fn leave_out_handler_of(libgomp: usize) {
    LIBGOMP.store(libgomp, Ordering::Relaxed);
}

/// Whether the process is exiting, and has come to the destructors of its libraries.
pub(crate) fn has_reached_libraries() -> bool {
    HAS_REACHED_LIBRARIES.load(Ordering::Relaxed)
}

/// A preloaded library's destructor runs after the executable's, and before those of other libraries.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destruct() {
        HAS_REACHED_LIBRARIES.store(true, Ordering::Relaxed);
        if let Some(attachment) = ATTACHMENT.get() {
            (attachment.run_destructors)();
        }
    }
    destruct
};

/// What `atexit` and the constructors of static objects call.
#[unsafe(no_mangle)]
extern "C" fn __cxa_atexit(function: usize, argument: usize, library: usize) -> c_int {
    let libgomp = LIBGOMP.load(Ordering::Relaxed);
    if libgomp != 0 && lookup::describe(function) == lookup::describe(libgomp) {
        LIBGOMP.store(0, Ordering::Relaxed);
        return 0;
    }
    let handler = Handler {
        function,
        argument,
        library,
    };
    let is_driver = |name: &[u8]| DRIVERS.iter().any(|it| name.starts_with(it));
    if lookup::is_in_file(library, is_driver)
        && let Some(mut held_back) = try_lock(&HELD_BACK)
    {
        held_back.push(handler);
        return 0;
    }
    handler.register()
}

/// What a library's last destructor calls, to run that library's handlers.
#[unsafe(no_mangle)]
extern "C" fn __cxa_finalize(library: usize) {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let due: Vec<Handler> = try_lock(&HELD_BACK).map_or_else(Vec::new, |mut held_back| {
        (held_back.extract_if(.., |it| it.library == library)).collect()
    });
    for handler in due {
        handler.register();
    }
    let next = next_definition(c"__cxa_finalize", &NEXT);
    // SAFETY: that is the function's type, and zero is `None`.
    let next = unsafe { std::mem::transmute::<usize, Option<extern "C" fn(usize)>>(next) };
    if let Some(finalise) = next {
        finalise(library);
    }
}

impl Handler {
    fn register(self) -> c_int {
        type Register = extern "C" fn(usize, usize, usize) -> c_int;
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let next = next_definition(c"__cxa_atexit", &NEXT);
        // SAFETY: that is the function's type, and zero is `None`.
        let next = unsafe { std::mem::transmute::<usize, Option<Register>>(next) };
        next.map_or(-1, |next| next(self.function, self.argument, self.library))
    }
}

/// This takes no lock of its own, since a caller may hold the dynamic loader's.
fn next_definition(name: &CStr, known: &AtomicUsize) -> usize {
    if known.load(Ordering::Relaxed) == 0 {
        // SAFETY: this looks only at libraries that are loaded.
        let next = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) };
        known.store(next as usize, Ordering::Relaxed);
    }
    known.load(Ordering::Relaxed)
}
