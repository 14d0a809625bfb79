//! The host's OpenMP runtime. It is looked up by name, since OpenCL programs do not have it.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::abi::Ident;

/// `kmp_depend_info`, which is also what an `omp_depend_t` points at.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Dependence([u64; 3]);

pub(crate) fn find(name: &CStr) -> *mut c_void {
    // SAFETY: this only looks at a library that is loaded already, and keeps it loaded.
    unsafe {
        // Asking it by name keeps libgomp, which a mixed program also has, from answering.
        let library = libc::dlopen(c"libomp.so.5".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlsym(library, name.as_ptr())
    }
}

pub(crate) fn default_device() -> i64 {
    static FUNCTION: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    let mut address = FUNCTION.load(Ordering::Relaxed);
    if address.is_null() {
        address = find(c"omp_get_default_device");
        FUNCTION.store(address, Ordering::Relaxed);
    }
    // SAFETY: that is the routine's type.
    let function: Option<extern "C" fn() -> c_int> = unsafe { std::mem::transmute(address) };
    function.map_or(0, |function| function().into())
}

/// Waits for the sibling tasks that `dependences` name.
pub(crate) fn wait_for(dependences: &[Dependence]) {
    type ThreadNumber = unsafe extern "C" fn(*const Ident) -> i32;
    type Wait = unsafe extern "C" fn(*const Ident, i32, i32, *mut Dependence, i32, *mut Dependence);
    if dependences.is_empty() {
        return;
    }
    // The runtime merges duplicates in place.
    let mut list = dependences.to_vec();
    // SAFETY: those are the functions' types, and both accept a null location.
    unsafe {
        let number: Option<ThreadNumber> = std::mem::transmute(find(c"__kmpc_global_thread_num"));
        let wait: Option<Wait> = std::mem::transmute(find(c"__kmpc_omp_wait_deps"));
        if let (Some(number), Some(wait)) = (number, wait) {
            let (nowhere, count) = (std::ptr::null(), list.len() as i32);
            wait(
                nowhere,
                number(nowhere),
                count,
                list.as_mut_ptr(),
                0,
                std::ptr::null_mut(),
            );
        }
    }
}
