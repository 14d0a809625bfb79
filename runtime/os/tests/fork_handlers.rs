//! A process of its own, since fork handlers cannot be removed.

use gantry_os::fork::{self, HoldOff};

extern "C" fn await_a_holder() {
    let holder = std::thread::spawn(|| drop(HoldOff::begin()));
    holder.join().unwrap();
}

#[test]
fn a_handler_of_the_programs_may_wait_for_a_holder() {
    let mut status = 0;
    // SAFETY: the child only reads a flag and ends.
    unsafe {
        libc::pthread_atfork(Some(await_a_holder), None, None);
        fork::watch();
        match libc::fork() {
            0 => libc::_exit(if fork::is_torn() { 1 } else { 42 }),
            child => libc::waitpid(child, &raw mut status, 0),
        };
    }
    assert_eq!(libc::WEXITSTATUS(status), 42);
}
