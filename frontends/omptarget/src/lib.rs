//! A drop-in `libomptarget` for programs built by clang 18 to 23.
//!
//! Registering a library only records it. Devices are found, started and given their images when a
//! construct first needs them. Every construct runs to its end before its call returns: clang
//! wraps a `nowait` construct in a task of the host's OpenMP runtime, which also keeps the order
//! that `depend` asks for.

mod abi;
mod api;
mod devices;
mod failure;
mod function_pointers;
mod gpu;
mod image;
mod imports;
mod launch_abi;
mod libomp;
mod loaded_image;
mod mapping;
mod observers;
mod output;
mod region;
mod registry;
mod sanitizer;
mod target;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the process, and the exit handlers may still run regions.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
