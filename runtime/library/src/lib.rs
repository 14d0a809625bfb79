//! `libgantry.so.1`. Every front end lives in this one library, under several file names, so that
//! a process which uses more than one still has a single runtime.

use gantry_omptarget as _;
use gantry_opencl as _;

#[global_allocator]
static ALLOCATOR: gantry_core::ReserveAllocator = gantry_core::ReserveAllocator;

/// Starts the checks of OpenMP and OpenACC, for `gantry sanitize`.
///
/// # Safety
///
/// The program's own code has not started.
#[unsafe(no_mangle)]
unsafe extern "C" fn gantry_watch() {
    // SAFETY: the caller's promise.
    let start = || unsafe { gantry_watch::start(gantry_gomp::sanitizer::HOST_REGIONS) };
    if gantry_watch::is_on() && std::panic::catch_unwind(start).is_err() {
        gantry_watch::give_up("an internal error");
    }
}
