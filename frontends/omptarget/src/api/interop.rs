//! The `interop` construct. On a device that shows no native handles, an object is `omp_interop_none`.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

use gantry_core::Result;
use gantry_interop::{Object, StatusPlace, Value};

use crate::abi::{Ident, slice};
use crate::devices;
use crate::failure::fatal;
use crate::libomp::{self, Dependence};

/// `targetsync`, as `__tgt_interop_init` and as `__tgt_interop_get` name it.
const OLD_WITH_QUEUE: i32 = 2;
const WITH_QUEUE: i32 = 1;

/// `interop_spec_t`.
#[repr(C)]
struct Preference {
    runtime: u32,
    _attributes: [u32; 3],
}

/// `dep_pack_t`.
#[repr(C)]
struct Dependences {
    counts: [i32; 2],
    lists: [*const Dependence; 2],
}

impl Dependences {
    unsafe fn wait(dependences: Option<&Self>) {
        for (list, count) in dependences
            .iter()
            .flat_map(|it| it.lists.iter().zip(it.counts))
        {
            // SAFETY: see the parent module.
            libomp::wait_for(unsafe { slice(*list, count) });
        }
    }
}

fn create(device: i64, has_queue: bool, preferred: &[Preference]) -> Result<*mut Object> {
    let Some(target) = devices::for_construct(device)? else {
        return Ok(null_mut());
    };
    let preferred = preferred.iter().map(|it| it.runtime as usize);
    let object = Object::new(target.device, target.number as c_int, has_queue, preferred)?;
    Ok(object.map_or(null_mut(), |it| Box::into_raw(Box::new(it))))
}

unsafe fn or_fatal<T>(location: *const Ident, outcome: Result<T>) -> T {
    // SAFETY: see the parent module.
    outcome.unwrap_or_else(|error| unsafe { fatal("interop", location, &error) })
}

export! {
    fn __tgt_interop_get(
        location: *const Ident,
        kind: i32,
        device: i64,
        count: i32,
        preferred: *const Preference,
        _context: *const c_void,
        dependences: Option<&Dependences>,
    ) -> *mut Object {
        // SAFETY: see the parent module.
        unsafe {
            Dependences::wait(dependences);
            or_fatal(location, create(device, kind == WITH_QUEUE, slice(preferred, count)))
        }
    }

    fn __tgt_interop_use60(
        location: *const Ident,
        object: Option<&Object>,
        _context: *const c_void,
        dependences: Option<&Dependences>,
    ) -> c_int {
        // SAFETY: see the parent module.
        unsafe {
            Dependences::wait(dependences);
            or_fatal(location, object.map_or(Ok(()), Object::finish));
        }
        0
    }

    fn __tgt_interop_release(
        location: *const Ident,
        object: Option<Box<Object>>,
        context: *const c_void,
        dependences: Option<&Dependences>,
    ) -> c_int {
        // SAFETY: see the parent module.
        unsafe { __tgt_interop_use60(location, object.as_deref(), context, dependences) }
    }

    fn __tgt_interop_init(
        location: *const Ident,
        _thread: i32,
        object: *mut *mut Object,
        kind: i32,
        device: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: see the parent module.
        unsafe {
            libomp::wait_for(slice(dependences, count));
            object.write(or_fatal(location, create(device.into(), kind == OLD_WITH_QUEUE, &[])));
        }
    }

    fn __tgt_interop_use(
        location: *const Ident,
        _thread: i32,
        object: &Option<Box<Object>>,
        _device: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: see the parent module.
        unsafe {
            libomp::wait_for(slice(dependences, count));
            or_fatal(location, object.as_deref().map_or(Ok(()), Object::finish));
        }
    }

    fn __tgt_interop_destroy(
        location: *const Ident,
        thread: i32,
        object: &mut Option<Box<Object>>,
        device: i32,
        count: i32,
        dependences: *const Dependence,
    ) {
        // SAFETY: see the parent module.
        unsafe { __tgt_interop_use(location, thread, &object.take(), device, count, dependences) }
    }

    fn omp_get_interop_int(object: Option<&Object>, property: c_int, status: StatusPlace<'_>) -> isize {
        Value::of(object, property).integer(status)
    }

    fn omp_get_interop_ptr(object: Option<&Object>, property: c_int, status: StatusPlace<'_>) -> *mut c_void {
        Value::of(object, property).pointer(status)
    }

    fn omp_get_interop_str(object: Option<&Object>, property: c_int, status: StatusPlace<'_>) -> *const c_char {
        Value::of(object, property).text(status)
    }

    fn omp_get_interop_name(_object: Option<&Object>, property: c_int) -> *const c_char {
        gantry_interop::property_name(property)
    }

    fn omp_get_interop_type_desc(object: Option<&Object>, property: c_int) -> *const c_char {
        Value::of(object, property).type_name()
    }
}
