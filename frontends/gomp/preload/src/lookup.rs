//! Finding the definitions that this library hides.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gantry_os::{MappedObject, find_in_loaded_objects};

/// A loaded executable or library. Holding one keeps it loaded for good.
#[derive(Clone, Copy)]
pub(crate) struct Library(*mut c_void);

impl Library {
    pub(crate) fn named(name: &CStr) -> Option<Self> {
        // SAFETY: this looks only at libraries that are loaded.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        (!handle.is_null()).then_some(Self(handle))
    }

    pub(crate) fn holding(address: usize) -> Option<Self> {
        // SAFETY: the name is used while its object is loaded.
        Self::named(unsafe { file_name(address) }?)
    }

    /// A definition in this library, or in one that it depends on.
    pub(crate) fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is valid.
        let address = unsafe { libc::dlsym(self.0, name.as_ptr()) };
        (!address.is_null()).then_some(address as usize)
    }

    /// As [`Self::symbol`], and lets the library be unloaded again.
    pub(crate) fn into_symbol(self, name: &CStr) -> Option<usize> {
        let address = self.symbol(name);
        // SAFETY: the handle is valid, and is not used again.
        unsafe { libc::dlclose(self.0) };
        address
    }
}

/// # Safety
///
/// The result lives only as long as the object that holds `address` stays loaded.
unsafe fn file_name<'a>(address: usize) -> Option<&'a CStr> {
    // SAFETY: `Dl_info` is plain pointers, and `dladdr` takes any address.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(address as *const c_void, &mut info) != 0;
        (is_found && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))
    }
}

/// The path of the object that holds `address`.
pub(crate) fn path_of(address: usize) -> Option<PathBuf> {
    // SAFETY: the name is copied at once.
    let name = unsafe { file_name(address) }?;
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// As [`path_of`], for a message.
pub(crate) fn describe(address: usize) -> String {
    let path = path_of(address).unwrap_or_else(|| "an unknown library".into());
    path.display().to_string()
}

/// The definition that code at `caller` would have been bound to without this library.
pub(crate) fn hidden_definition(name: &CStr, caller: usize) -> Option<usize> {
    // SAFETY: this looks only at libraries that are loaded.
    let global = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize;
    // A runtime that came with a module of, say, Python is not in the global scope.
    let local = || Library::holding(caller)?.into_symbol(name);
    // A library may leave it to the module that loads it to bring the runtime.
    let usual = || {
        let mut runtimes = [c"libgomp.so.1", c"libomp.so.5"].into_iter();
        runtimes.find_map(|it| Library::named(it)?.into_symbol(name))
    };
    (global != 0)
        .then_some(global)
        .or_else(local)
        .or_else(usual)
}

/// Whether `address` lies in an object whose file has a wanted name. The executable's is empty.
pub(crate) fn is_in_file(address: usize, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
    let judge = |it: &MappedObject<'_>| it.holds(address).then(|| is_wanted(base_name(it.name)));
    find_in_loaded_objects(judge) == Some(true)
}

/// The path of a loaded object whose file has a wanted name.
pub(crate) fn find_file(is_wanted: impl Fn(&[u8]) -> bool) -> Option<PathBuf> {
    find_in_loaded_objects(|it| is_wanted(base_name(it.name)).then(|| it.name.into()))
}

fn base_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}
