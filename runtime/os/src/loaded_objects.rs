//! The executable and the libraries that the dynamic loader has mapped.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{Elf64_Phdr, dl_phdr_info};

/// An object, which stays loaded for as long as this is borrowed.
pub struct MappedObject<'a> {
    /// As the dynamic loader knows it. The executable's is empty.
    pub name: &'a Path,
    /// What is added to the addresses in its file.
    pub base: u64,
    pub segments: &'a [Elf64_Phdr],
    load_count: u64,
}

/// The first answer that `visit` gives for an object. The loader's lock is held meanwhile.
pub fn find_in_loaded_objects<T>(
    mut visit: impl FnMut(&MappedObject<'_>) -> Option<T>,
) -> Option<T> {
    type Visit<'a> = &'a mut dyn FnMut(&MappedObject<'_>) -> bool;

    unsafe extern "C" fn call(info: *mut dl_phdr_info, _size: usize, visit: *mut c_void) -> c_int {
        // SAFETY: both are valid during the iteration, the name is a C string, and the headers are loaded.
        unsafe {
            let info = &*info;
            let object = MappedObject {
                name: OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes()).as_ref(),
                base: info.dlpi_addr,
                segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
                load_count: info.dlpi_adds,
            };
            (*visit.cast::<Visit<'_>>())(&object).into()
        }
    }

    let mut answer = None;
    let mut is_answered: Visit<'_> = &mut |object| {
        answer = visit(object);
        answer.is_some()
    };
    // SAFETY: `call` is given a `Visit`.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut is_answered).cast()) };
    answer
}

/// Shows `visit` every object.
pub fn for_each_loaded_object(mut visit: impl FnMut(&MappedObject<'_>)) {
    find_in_loaded_objects(|object| {
        visit(object);
        None::<()>
    });
}

/// How many objects the process has ever loaded. This is cheap.
pub fn load_count() -> u64 {
    find_in_loaded_objects(|object| Some(object.load_count)).unwrap_or(0)
}
