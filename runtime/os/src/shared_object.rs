//! Loading a shared object from memory, and finding one that is loaded.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::fs::File;
use std::io::{Error, Result, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::ptr::NonNull;

use libloading::os::unix::{Library, RTLD_LAZY};

/// Loads `bytes` as a new library with its own variables, and returns its `dlopen` handle.
///
/// # Safety
///
/// The library's constructors are sound to run.
pub unsafe fn open_shared_object(bytes: &[u8]) -> Result<NonNull<c_void>> {
    let mut file = crate::memory_file("gantry-image", bytes.len() as u64)?;
    file.write_all(bytes)?;
    let path = unique_path(&file)?;
    // SAFETY: the caller's promise; after a failure, `dlerror` gives a C string.
    unsafe {
        NonNull::new(libc::dlopen(
            path.as_ptr(),
            libc::RTLD_NOW | libc::RTLD_LOCAL,
        ))
        .ok_or_else(|| {
            let cause = CStr::from_ptr(libc::dlerror()).to_string_lossy();
            Error::other(cause.replace(&*path.to_string_lossy(), "the image"))
        })
    }
}

/// The library of this name, if the process has loaded it already.
pub fn loaded_library(name: impl AsRef<OsStr>) -> Option<Library> {
    // SAFETY: nothing is loaded, so no constructor runs.
    unsafe { Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// Whether the dynamic loader has this name from [`open_shared_object`].
pub fn is_loaded_from_memory(name: &Path) -> bool {
    name.starts_with("/proc") && name.to_string_lossy().contains("/fd/./")
}

/// `dlopen` takes a path that it has seen for the library that it loaded then, and descriptor
/// numbers are reused. So the path also spells the file's inode number, in bits of `./` and `/`.
fn unique_path(file: &File) -> Result<CString> {
    let inode = format!("{:b}", file.metadata()?.ino());
    let padding = inode.replace('0', "/").replace('1', "./");
    // A debugger opens the path too, and would hang on its own descriptor of that number.
    let process = std::fs::canonicalize("/proc/self")?;
    let path = format!("{}/fd/{padding}{}", process.display(), file.as_raw_fd());
    Ok(CString::new(path)?)
}
