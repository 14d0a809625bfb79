//! The operating system, as the core and the plugins both need it.
//!
//! Gantry runs inside someone else's process. This crate holds what it takes to leave that
//! process's descriptors, signals and floating-point mode alone, and to stay within its limits.

mod cgroup;
mod debugger;
mod descriptor;
mod float_mode;
pub mod fork;
pub mod limits;
mod loaded_objects;
mod location;
mod memory;
mod pool;
pub mod processor;
mod reserved_stacks;
mod shared_object;
pub mod sync;
mod thread;

use std::time::Duration;

pub use debugger::is_debugged;
pub use descriptor::{KeptDescriptor, above_standard_streams, memory_file};
pub use float_mode::{flush_denormals, with_default_float_mode};
pub use loaded_objects::{
    MappedObject, find_in_loaded_objects, for_each_loaded_object, load_count, needs_library,
    object_base, unload_count,
};
pub use location::{
    installation_root, is_constant_data, loaded_name, mapped_name, mappings, own_file, read_memory,
    user_folder,
};
pub use memory::{ReserveAllocator, allocate, free, has_reserve};
pub use pool::Pool;
pub use reserved_stacks::reserve_stack;
pub use shared_object::{is_loaded_from_memory, loaded_library, open_shared_object};
pub use thread::{spawn, stack_bounds, thread_id};

/// Reads a positive number of seconds, such as `0.5`.
pub fn parse_seconds(text: &str) -> Option<Duration> {
    with_default_float_mode(|| {
        let time = Duration::try_from_secs_f64(text.parse().ok()?).ok()?;
        (!time.is_zero()).then_some(time)
    })
}

/// Nanoseconds of `CLOCK_MONOTONIC`, the clock that event times use.
pub fn now_ns() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
