//! A region on the cpu device is host code, and so calls libgomp's routines for the host.
//!
//! `acc_on_device` is left alone. gcc folds most calls to it, and programs take `acc_device_host` to
//! mean a single gang, which host code has.

use std::ffi::c_int;

use crate::{ATTACHMENT, DEVICE_MARKER, lookup};

/// The device whose region this thread is in.
pub(crate) fn running_on() -> Option<c_int> {
    let number = (ATTACHMENT.get()?.default_device)().checked_sub(DEVICE_MARKER)?;
    (number >= 0).then_some(number)
}

#[unsafe(no_mangle)]
extern "C" fn omp_is_initial_device() -> c_int {
    running_on().is_none().into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_device_num() -> c_int {
    running_on().unwrap_or_else(|| {
        let libgomp = ATTACHMENT.get().map_or(0, |it| it.default_device as usize);
        let original = lookup::hidden_definition(c"omp_get_device_num", libgomp);
        // SAFETY: that is the routine's type.
        original.map_or(0, |it| unsafe {
            std::mem::transmute::<usize, extern "C" fn() -> c_int>(it)()
        })
    })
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
