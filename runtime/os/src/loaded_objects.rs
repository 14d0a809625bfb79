//! The executable and the libraries that the dynamic loader has mapped.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{Elf64_Phdr, dl_phdr_info};

use crate::fork::HoldOff;

/// An object, which stays loaded for as long as this is borrowed.
pub struct MappedObject<'a> {
    /// As the dynamic loader knows it. The executable's is empty.
    pub name: &'a Path,
    /// What is added to the addresses in its file.
    pub base: u64,
    pub segments: &'a [Elf64_Phdr],
    /// Where the calling thread has its thread-local variables, or zero.
    pub thread_local_data: usize,
    load_count: u64,
    unload_count: u64,
}

impl MappedObject<'_> {
    /// The segments, of every type, whose memory includes `address`.
    pub(crate) fn segments_at(&self, address: usize) -> impl Iterator<Item = &Elf64_Phdr> {
        let offset = (address as u64).wrapping_sub(self.base);
        let segments = self.segments.iter();
        segments.filter(move |it| (it.p_vaddr..it.p_vaddr + it.p_memsz).contains(&offset))
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments_at(address)
            .any(|it| it.p_type == libc::PT_LOAD)
    }

    /// Whether `name` is among the libraries that it was linked with.
    fn needs(&self, name: &CStr) -> bool {
        const END: u64 = 0;
        const NEEDED: u64 = 1;
        const STRINGS: u64 = 5;
        let Some(dynamic) = self
            .segments
            .iter()
            .find(|it| it.p_type == libc::PT_DYNAMIC)
        else {
            return false;
        };
        let start = (self.base + dynamic.p_vaddr) as *const [u64; 2];
        // SAFETY: the segment is loaded, and holds pairs of a tag and a value.
        let entries = unsafe { std::slice::from_raw_parts(start, dynamic.p_memsz as usize / 16) };
        let values = |tag: u64| {
            let entries = entries.iter().take_while(|[it, _]| *it != END);
            entries
                .filter(move |[it, _]| *it == tag)
                .map(|[_, value]| *value)
        };
        values(STRINGS).next().is_some_and(|strings| {
            // The loader relocates the entry only if the segment can be written.
            let strings = if self.holds(strings as usize) {
                strings
            } else {
                self.base + strings
            };
            // SAFETY: each of these values is the offset of a C string in that table.
            values(NEEDED)
                .any(|offset| unsafe { CStr::from_ptr((strings + offset) as *const _) } == name)
        })
    }
}

/// Identifies the object that holds `address`, by what is added to the addresses in its file.
pub fn object_base(address: usize) -> Option<u64> {
    find_in_loaded_objects(|object| object.holds(address).then_some(object.base))
}

/// Whether the object that holds `address` was linked with the library `name`.
pub fn needs_library(address: usize, name: &CStr) -> bool {
    find_in_loaded_objects(|object| object.holds(address).then(|| object.needs(name))) == Some(true)
}

/// The first answer that `visit` gives for an object. The loader's lock is held meanwhile. Unlike
/// `dladdr`, this does not wait for another thread's `dlopen` to run constructors.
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
                thread_local_data: info.dlpi_tls_data as usize,
                load_count: info.dlpi_adds,
                unload_count: info.dlpi_subs,
            };
            (*visit.cast::<Visit<'_>>())(&object).into()
        }
    }

    let mut answer = None;
    let mut is_answered: Visit<'_> = &mut |object| {
        answer = visit(object);
        answer.is_some()
    };
    // glibc does not free that lock in a child.
    let _no_fork = HoldOff::begin();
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

/// How many objects the process has unloaded. An address keeps its meaning until this changes.
pub fn unload_count() -> u64 {
    find_in_loaded_objects(|object| Some(object.unload_count)).unwrap_or(0)
}
