//! Gantry as libgomp's offload plugin, for OpenMP and OpenACC programs built by gcc and gfortran.
//!
//! libgomp keeps the mapping table, and calls the hooks here to move data and launch kernels. It
//! holds its own device lock over most of them, and takes that lock again at exit. So those hooks
//! print the cause of a failure and return false, and only a launch ends the process itself.

mod async_queue;
mod attachment;
mod console;
mod device_lock;
mod failure;
mod gcn;
mod hooks;
mod host_code;
mod indirect;
mod interop;
mod libgomp;
mod loaded_objects;
mod map_list;
mod nowait;
mod nvptx;
mod offload_target;
mod openacc;
mod profiling;
mod readback;
pub mod sanitizer;
mod slot;
mod target;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic ends the process, and the exit handlers may still run regions.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
