//! Keeps a forked child from giving the stacks of its parent's other threads to new ones.
//!
//! What those threads had mapped to a device stays mapped in the child. A new thread's variable at
//! the same address would count as present, and never be copied.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::fork::HoldOff;

/// The addresses of the words that the kernel clears when a thread ends. glibc reuses a stack only
/// if that word is 0, which it makes it in a child.
static ID_WORDS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

thread_local! {
    static RESERVATION: Reservation = Reservation::new();
}

/// Reserves this thread's stack in every child that another thread forks while it lives.
pub fn reserve_stack() {
    let _ = RESERVATION.try_with(|_| ());
}

struct Reservation(Option<usize>);

impl Reservation {
    fn new() -> Self {
        static WATCH: Once = Once::new();
        let _no_fork = HoldOff::begin();
        // SAFETY: the handler waits for no lock.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
        let word = own_id_word();
        id_words().extend(word);
        Self(word)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let _no_fork = HoldOff::begin();
        if let Some(word) = self.0 {
            id_words().remove(&word);
        }
    }
}

fn id_words() -> MutexGuard<'static, BTreeSet<usize>> {
    ID_WORDS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn own_id_word() -> Option<usize> {
    let word = rustix::thread::get_clear_child_tid_address().ok()??;
    Some(word.as_ptr() as usize)
}

extern "C" fn in_child() {
    let (Ok(words), own) = (ID_WORDS.try_lock(), own_id_word()) else {
        return;
    };
    for &word in words.iter().filter(|it| Some(**it) != own) {
        // SAFETY: the thread lived at the fork, or was reserved by an earlier one, so the word is there.
        unsafe { (word as *mut libc::pid_t).write(libc::pid_t::MAX) };
    }
}
