//! Where Gantry is installed, and what the process has loaded at an address.

use std::ffi::{CStr, OsStr};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The folder that holds Gantry's `bin`, `lib` and `libexec`.
///
/// That is the tree which this code was loaded from. A Rust program that links the runtime lies in
/// no such tree, and uses that of the `gantry` command on its `PATH`.
pub fn installation_root() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let commands = folders.filter_map(|folder| folder.join("gantry").canonicalize().ok());
    let files = own_file().into_iter().chain(commands);
    let mut roots = files.filter_map(|file| Some(file.parent()?.parent()?.to_owned()));
    roots.find(|root| root.join("lib/gantry").is_dir())
}

/// The library or executable that holds this code, with links resolved. Only the first call needs the
/// dynamic loader's lock, which a constructor that is waiting for one of our threads may hold.
pub fn own_file() -> Option<PathBuf> {
    static FILE: OnceLock<Option<PathBuf>> = OnceLock::new();
    if FILE.get().is_none() {
        // Not `get_or_init`: that would make a constructor wait for a thread that waits for the loader.
        let _ = FILE.set(find_own_file());
    }
    FILE.get()?.clone()
}

fn find_own_file() -> Option<PathBuf> {
    let address = own_file as *const () as usize;
    // A relative name meant something only in the directory that was current when loading.
    let loaded = loaded_name(address).filter(|name| name.is_absolute());
    let resolved = loaded.and_then(|name| name.canonicalize().ok());
    resolved.or_else(|| mapped_name(address))
}

/// The name under which the dynamic loader opened the file that holds `address`.
pub fn loaded_name(address: usize) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain pointers, for which zero is valid. `dladdr` takes any address,
    // and the name it gives lives as long as that file stays loaded.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const _, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(info.dli_fname)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Whether `address` is in a part of a loaded executable or library that cannot be written.
pub fn is_constant_data(address: usize) -> bool {
    let is_constant = |segment: &libc::Elf64_Phdr| match segment.p_type {
        libc::PT_LOAD => segment.p_flags & libc::PF_W == 0,
        kind => kind == libc::PT_GNU_RELRO,
    };
    let found = crate::find_in_loaded_objects(|object| {
        object.segments_at(address).any(is_constant).then_some(())
    });
    found.is_some()
}

/// Copies from an address that may not be readable. Returns how many bytes were.
pub fn read_memory(address: usize, bytes: &mut [u8]) -> usize {
    let memory = std::fs::File::open("/proc/self/mem");
    memory
        .and_then(|it| it.read_at(bytes, address as u64))
        .unwrap_or(0)
}

/// The folder that an XDG variable names, or else this one in the home folder.
pub fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let absolute =
        |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|it| it.is_absolute());
    absolute(variable).or_else(|| Some(absolute("HOME")?.join(in_home)))
}

/// The process's mappings in order, each with its file's present path if it has one.
pub fn mappings() -> Vec<(Range<usize>, Option<PathBuf>)> {
    let parse = |line: &[u8]| {
        let range = line.split(|&byte| byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|number| usize::from_str_radix(number, 16).ok());
        let path = line.iter().position(|&byte| byte == b'/');
        Some((
            start?..end?,
            path.map(|it| OsStr::from_bytes(&line[it..]).into()),
        ))
    };
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    maps.split(|&byte| byte == b'\n')
        .filter_map(parse)
        .collect()
}

/// The present path of the file that is mapped at `address`.
pub fn mapped_name(address: usize) -> Option<PathBuf> {
    let mut mappings = mappings().into_iter();
    mappings.find(|(range, _)| range.contains(&address))?.1
}
