//! The `interop` construct. Plugins show no native handles, so every object is `omp_interop_none`,
//! which the specification allows. The construct's dependences are still kept.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use crate::abi::{Ident, slice};
use crate::libomp::{self, Dependence};

/// `omp_irc_empty`.
const EMPTY: c_int = -1;

unsafe fn no_property<T>(status: *mut c_int, value: T) -> T {
    // SAFETY: see the parent module.
    if let Some(status) = unsafe { status.as_mut() } {
        *status = EMPTY;
    }
    value
}

export! {
    fn __tgt_interop_init(
        _location: *const Ident,
        _thread: i32,
        object: *mut *mut c_void,
        _kind: i32,
        _device: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: see the parent module.
        unsafe {
            libomp::wait_for(slice(dependences, count));
            object.write(null_mut());
        }
    }

    fn __tgt_interop_use(
        _location: *const Ident,
        _thread: i32,
        _object: *mut *mut c_void,
        _device: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: see the parent module.
        libomp::wait_for(unsafe { slice(dependences, count) });
    }

    fn __tgt_interop_destroy(
        location: *const Ident,
        thread: i32,
        object: *mut *mut c_void,
        device: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: see the parent module.
        unsafe { __tgt_interop_use(location, thread, object, device, count, dependences) }
    }

    fn omp_get_interop_int(_object: *mut c_void, _property: c_int, status: *mut c_int) -> isize {
        // SAFETY: see the parent module.
        unsafe { no_property(status, 0) }
    }

    fn omp_get_interop_ptr(_object: *mut c_void, _property: c_int, status: *mut c_int) -> *mut c_void {
        // SAFETY: see the parent module.
        unsafe { no_property(status, null_mut()) }
    }

    fn omp_get_interop_str(_object: *mut c_void, _property: c_int, status: *mut c_int) -> *const c_char {
        // SAFETY: see the parent module.
        unsafe { no_property(status, null()) }
    }

    fn omp_get_interop_name(_object: *mut c_void, _property: c_int) -> *const c_char {
        null()
    }

    fn omp_get_interop_type_desc(_object: *mut c_void, _property: c_int) -> *const c_char {
        null()
    }
}
