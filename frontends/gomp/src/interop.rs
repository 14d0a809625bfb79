//! libgomp's hooks for programs that call a vendor's libraries: OpenMP's `interop`, and OpenACC's
//! `acc_get_cuda_stream` with its relatives. Their safety rests on libgomp passing what its plugin
//! interface prescribes.

use std::ffi::{CStr, c_char, c_int, c_void};

use gantry_core::Result;
use gantry_interop::{Object, StatusPlace, Value};

use crate::async_queue::AsyncQueue;
use crate::failure::{or_end_process, reporting};
use crate::{openacc, slot};

/// `gomp_interop_flag`. The third destroys.
const INIT: c_int = 0;
const USE: c_int = 1;
/// It stands on both sides of a list of foreign runtimes.
const SEPARATOR: u8 = 0x80;

/// `interop_obj_t`, which libgomp allocates and fills with zeros.
#[repr(C)]
struct Handle {
    _stream: usize,
    object: Option<Box<Object>>,
    _runtime: c_int,
    device_number: c_int,
}

pub(crate) fn find<const SLOT: usize>(name: &str) -> *const c_void {
    match name {
        "interop" => interop::<SLOT> as _,
        "get_interop_int" => integer as _,
        "get_interop_ptr" => pointer as _,
        "get_interop_str" => text as _,
        "get_interop_type_desc" => type_name as _,
        "openacc_cuda_get_current_device" => current_device::<SLOT> as _,
        "openacc_cuda_get_current_context" => current_context::<SLOT> as _,
        "openacc_cuda_get_stream" => stream as _,
        "openacc_cuda_set_stream" => set_stream as _,
        _ => std::ptr::null(),
    }
}

/// The foreign runtimes of a `prefer_type` clause. Each preference is a list of those, and then
/// strings of attributes up to an empty one.
unsafe fn preferred_runtimes(mut next: *const u8) -> Vec<usize> {
    let mut runtimes = Vec::new();
    // SAFETY: see the module's comment.
    unsafe {
        while !next.is_null() && *next == SEPARATOR {
            next = next.add(1);
            while *next != SEPARATOR {
                runtimes.push((*next).into());
                next = next.add(1);
            }
            next = next.add(1);
            while *next != 0 {
                next = next.add(CStr::from_ptr(next.cast()).count_bytes() + 1);
            }
            next = next.add(1);
        }
    }
    runtimes
}

unsafe extern "C" fn interop<const SLOT: usize>(
    handle: &mut Handle,
    device: c_int,
    action: c_int,
    has_queue: bool,
    preferences: *const u8,
) {
    or_end_process("interop", || match action {
        INIT => {
            let target = slot::target(SLOT, device)?;
            // libgomp has put the number within the plugin there, but reads it as OpenMP's.
            handle.device_number = target.number as c_int;
            // SAFETY: see the module's comment.
            let preferred = unsafe { preferred_runtimes(preferences) };
            let object = Object::new(target.device, handle.device_number, has_queue, preferred)?;
            handle.object = object.map(Box::new);
            Ok(())
        }
        USE => handle.object.as_ref().map_or(Ok(()), |it| it.finish()),
        _ => handle.object.take().map_or(Ok(()), |it| it.finish()),
    });
}

extern "C" fn integer(handle: &Handle, property: c_int, status: StatusPlace<'_>) -> isize {
    Value::of(handle.object.as_deref(), property).integer(status)
}

extern "C" fn pointer(handle: &Handle, property: c_int, status: StatusPlace<'_>) -> *mut c_void {
    Value::of(handle.object.as_deref(), property).pointer(status)
}

extern "C" fn text(handle: &Handle, property: c_int, status: StatusPlace<'_>) -> *const c_char {
    Value::of(handle.object.as_deref(), property).text(status)
}

extern "C" fn type_name(handle: &Handle, property: c_int) -> *const c_char {
    Value::of(handle.object.as_deref(), property).type_name()
}

fn current_handles<const SLOT: usize>() -> Option<&'static (u64, u64)> {
    let find = || -> Result<_> { slot::target(SLOT, openacc::current_device())?.native_handles() };
    reporting("asking for CUDA's handles", find).flatten()
}

/// The program gets a pointer to the handle.
extern "C" fn current_device<const SLOT: usize>() -> Option<&'static u64> {
    current_handles::<SLOT>().map(|(device, _)| device)
}

extern "C" fn current_context<const SLOT: usize>() -> u64 {
    current_handles::<SLOT>().map_or(0, |(_, context)| *context)
}

extern "C" fn stream(queue: &AsyncQueue) -> u64 {
    or_end_process("acc_get_cuda_stream", || queue.native_handle())
}

unsafe extern "C" fn set_stream(queue: &AsyncQueue, stream: u64) -> c_int {
    // SAFETY: the program keeps its stream for as long as it uses the queue.
    let outcome = reporting("acc_set_cuda_stream", || unsafe {
        queue.join_native(stream)
    });
    (outcome == Some(true)).into()
}
