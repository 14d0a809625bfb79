//! Says on standard error what ends the compiler. The client is not its parent, and cannot `wait`.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

const FATAL: [(c_int, &str); 12] = [
    (libc::SIGSEGV, "it got SIGSEGV\n"),
    (libc::SIGBUS, "it got SIGBUS\n"),
    (libc::SIGILL, "it got SIGILL\n"),
    (libc::SIGFPE, "it got SIGFPE\n"),
    (libc::SIGTRAP, "it got SIGTRAP\n"),
    (libc::SIGABRT, "it got SIGABRT\n"),
    (libc::SIGTERM, "it got SIGTERM\n"),
    (libc::SIGINT, "it got SIGINT\n"),
    (libc::SIGHUP, "it got SIGHUP\n"),
    (libc::SIGQUIT, "it got SIGQUIT\n"),
    (libc::SIGSYS, "it got SIGSYS for a forbidden system call\n"),
    (libc::SIGXCPU, "it got SIGXCPU for its processor time\n"),
];
const OUT_OF_STACK: &str = "it ran out of stack, because the source nests too deeply\n";
/// How far from the stack's computed end a fault still counts as an overflow.
const GUARD_BYTES: usize = 1 << 20;

unsafe extern "C" {
    /// C++'s `std::set_new_handler`.
    #[link_name = "_ZSt15set_new_handlerPFvvE"]
    safe fn set_new_handler(handler: extern "C" fn()) -> Option<extern "C" fn()>;
}

static STACK_END: OnceLock<Range<usize>> = OnceLock::new();

/// Called at the start of the thread that compiles, whose stack has `stack_bytes`.
pub fn report_causes(stack_bytes: usize) {
    set_new_handler(on_failed_new);
    let end = (&raw const stack_bytes as usize).saturating_sub(stack_bytes);
    let _ = STACK_END.set(end.saturating_sub(GUARD_BYTES)..end + GUARD_BYTES);
    for (signal, _) in FATAL {
        // SAFETY: the struct is plain data, and the handler has the type that `SA_SIGINFO` asks for.
        // Rust has given each thread a stack for signals.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid description.
    let address = unsafe { (*info).si_addr() } as usize;
    let is_overflow =
        signal == libc::SIGSEGV && STACK_END.get().is_some_and(|end| end.contains(&address));
    let message = match FATAL.iter().find(|(known, _)| *known == signal) {
        Some((_, message)) if !is_overflow => message,
        _ => OUT_OF_STACK,
    };
    exit_saying(message)
}

extern "C" fn on_failed_new() {
    exit_saying("it ran out of memory\n")
}

fn exit_saying(message: &str) -> ! {
    // SAFETY: both calls may be made in a signal handler.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(1)
    }
}
