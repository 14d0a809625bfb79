//! Lets a gcc program tell that a region runs on the cpu device.
//!
//! Such a region is host code, and calls libgomp's host routines, which no plugin can replace.
//! `gantry run` preloads this library in front of them. It loads nothing else, and passes on every
//! call from outside such a region.

use std::ffi::{CStr, c_int};

include!("../../src/marker.rs");

/// Calls the OpenMP runtime's own routine.
fn original(name: &CStr) -> Option<c_int> {
    // SAFETY: this looks only at loaded libraries, and every routine named here has this type.
    unsafe {
        let mut address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        // A runtime that came with a module of, say, Python is not in the global scope.
        for runtime in [c"libgomp.so.1", c"libomp.so.5"] {
            if address.is_null() {
                let library = libc::dlopen(runtime.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
                if !library.is_null() {
                    address = libc::dlsym(library, name.as_ptr());
                }
            }
        }
        let routine: Option<extern "C" fn() -> c_int> = std::mem::transmute(address);
        routine.map(|routine| routine())
    }
}

fn running_on() -> Option<c_int> {
    let number = original(c"omp_get_default_device")?.checked_sub(DEVICE_MARKER)?;
    (number >= 0).then_some(number)
}

#[unsafe(no_mangle)]
extern "C" fn omp_is_initial_device() -> c_int {
    running_on().is_none().into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_device_num() -> c_int {
    running_on()
        .or_else(|| original(c"omp_get_device_num"))
        .unwrap_or(0)
}

/// Fortran's name for it.
#[unsafe(no_mangle)]
extern "C" fn omp_is_initial_device_() -> c_int {
    omp_is_initial_device()
}

/// Fortran's name for it.
#[unsafe(no_mangle)]
extern "C" fn omp_get_device_num_() -> c_int {
    omp_get_device_num()
}
