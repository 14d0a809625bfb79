//! Threads that inherit nothing harmful from the application's.

use std::sync::LazyLock;
use std::thread::JoinHandle;

use rustix::process::{Resource, getrlimit};

use crate::with_default_float_mode;

/// Enough for a kernel, or for an application's callback.
const MIN_STACK_BYTES: usize = 8 << 20;
const MAX_STACK_BYTES: usize = 256 << 20;

/// Starts a thread that leaves the application's signals to the application's threads, and that
/// runs in the default floating-point mode.
pub fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    let builder = std::thread::Builder::new()
        .name(name.to_owned())
        .stack_size(stack_bytes());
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
            libc::SIGSYS,
        ] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut original);
        let thread = builder.spawn(|| with_default_float_mode(body));
        libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
        thread
    }
}

/// The size of a thread's stack. The application's own code may run there, so it follows `ulimit -s`
/// as the C library's default does.
pub(crate) fn stack_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let usual = getrlimit(Resource::Stack).current.unwrap_or(0) as usize;
        usual.clamp(MIN_STACK_BYTES, MAX_STACK_BYTES) + thread_local_bytes()
    });
    *BYTES
}

/// The size of the program's thread-local variables, which glibc takes out of each stack.
fn thread_local_bytes() -> usize {
    let mut total = 0;
    crate::for_each_loaded_object(|object| {
        let own = object
            .segments
            .iter()
            .filter(|it| it.p_type == libc::PT_TLS);
        total += own.map(|it| it.p_memsz as usize).sum::<usize>();
    });
    total
}

/// The lowest and the highest address of this thread's stack.
pub fn stack_bounds() -> (usize, usize) {
    if let Some(bounds) = bounds_on_main_stack() {
        return bounds;
    }
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read only if they were filled in, and then destroyed.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    (start as usize, start as usize + size)
}

/// The C library would read `/proc/self/maps` for these, which takes as long as a warm build.
fn bounds_on_main_stack() -> Option<(usize, usize)> {
    /// Linux keeps this much clear below the stack, whatever the limit was when the program started.
    const LEAST_GAP: u64 = 128 << 20;
    /// The program's path is the highest thing on the stack, and no longer than this.
    const PATH_ROOM: usize = 2 * libc::PATH_MAX as usize;
    let limit = getrlimit(Resource::Stack).current?;
    // SAFETY: `getauxval` has no preconditions.
    let high = unsafe { libc::getauxval(libc::AT_EXECFN) } as usize;
    let low = (high + PATH_ROOM).checked_sub(limit as usize)?;
    let here = std::ptr::from_ref(&limit) as usize;
    (limit < LEAST_GAP && (low..high).contains(&here)).then_some((low, high))
}

/// The kernel's number of this thread. glibc has no `gettid` before 2.30.
pub fn thread_id() -> u32 {
    rustix::thread::gettid()
        .as_raw_nonzero()
        .get()
        .cast_unsigned()
}
