//! Counts of what the process has asked for, so that a test needs no clock.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

macro_rules! counters {
    ($($(#[$comment:meta])* $name:ident,)*) => {
        $($(#[$comment])* pub static $name: Counter = Counter(AtomicU64::new(0));)*

        static ALL: &[(&str, &Counter)] = &[$((stringify!($name), &$name)),*];
    };
}

counters! {
    /// Kernels, whether launched on their own or as the nodes of a graph.
    LAUNCHES,
    GRAPH_LAUNCHES,
    GRAPH_INSTANTIATIONS,
    /// Nodes of executable graphs that were given new parameters.
    GRAPH_UPDATES,
    /// Calls of `cuGraphExecDestroy`.
    GRAPH_DESTRUCTIONS,
    MODULE_LOADS,
    /// Calls of `cuMemAlloc` that succeeded.
    ALLOCATIONS,
    FREES,
    PINNED_ALLOCATIONS,
    PINNED_FREES,
    REGISTRATIONS,
    UNREGISTRATIONS,
    /// Calls of `cuTexObjectCreate` that succeeded.
    TEXTURES,
    /// Copies from one GPU to another.
    PEER_COPIES,
    PEER_BYTES,
    /// Bytes copied within one GPU.
    DEVICE_BYTES,
    /// Bytes copied to or from the memory of `cuMemHostAlloc`.
    PINNED_BYTES,
    /// Bytes copied to or from the memory of `cuMemHostRegister`.
    REGISTERED_BYTES,
    /// Bytes copied to or from any other host memory.
    PAGEABLE_BYTES,
    STREAM_WAITS,
    STREAM_WRITES,
    /// Calls that need an idle GPU.
    STALLS,
    /// Those of them that found unfinished work.
    STALLS_BEHIND_WORK,
    /// Calls that waited for another thread's stall.
    HELD_UP_CALLS,
    /// Copies with pageable memory that blocked their caller.
    BLOCKING_COPIES,
    /// Operations that blocked their caller because the stream was full.
    FULL_STREAMS,
}

/// The counter with this name, in lower case.
///
/// # Safety
///
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn gantry_sim_count(name: *const c_char) -> u64 {
    crate::ACTIVITY.set("gantry_sim_count");
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    match ALL.iter().find(|(known, _)| known.to_lowercase() == name) {
        Some((_, counter)) => counter.get(),
        None => stop!("there is no counter '{name}'"),
    }
}

pub extern "C" fn report() {
    for (name, counter) in ALL {
        eprintln!("simulated GPU: {} {}", name.to_lowercase(), counter.get());
    }
}
