//! Registers the runtime's fork handlers before the program can register its own.
//!
//! They then take their locks last and free them first, so the program's handlers may run constructs,
//! or wait for threads that do.

use crate::ATTACHMENT;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = register;

extern "C" fn register() {
    gantry_os::fork::watch();
    // SAFETY: this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(forward::<0>), Some(forward::<1>), Some(forward::<2>)) };
}

extern "C" fn forward<const HANDLER: usize>() {
    if let Some(attachment) = ATTACHMENT.get() {
        attachment.fork_handlers[HANDLER]();
    }
}
