//! Counts of what the GPUs have done, so that a test needs no clock.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }
}

macro_rules! counters {
    ($($(#[$comment:meta])* $name:ident,)*) => {
        $($(#[$comment])* pub static $name: Counter = Counter(AtomicU64::new(0));)*

        static ALL: &[(&str, &Counter)] = &[$((stringify!($name), &$name)),*];
    };
}

counters! {
    /// The AQL queues that have been made, the runtime's own among them.
    QUEUES,
    EVENTS,
    INTERRUPTS,
    /// Dispatches that have private memory.
    SCRATCH_DISPATCHES,
    /// One for each lane.
    COMPARE_AND_SWAPS,
    DMA_BYTES,
    /// Those of them to or from memory that the runtime has locked, and not allocated.
    LOCKED_BYTES,
}

/// The counter with this name, in lower case.
///
/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn gantry_sim_count(name: *const c_char) -> u64 {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    match ALL.iter().find(|(known, _)| known.to_lowercase() == name) {
        Some((_, counter)) => counter.0.load(Ordering::Relaxed),
        None => stop!("there is no counter '{name}'"),
    }
}
