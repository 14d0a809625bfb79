//! Finds the compiler's executable, relative to the file that this code was loaded from.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind};

/// From `lib/` or `bin/` of an installed tree, from the folder of stand-in libraries below `lib/`,
/// and from Cargo's `release/` and `release/deps/`.
const PLACES: [&str; 4] = [
    "../libexec/gantry/gantry-compiler",
    "../../libexec/gantry/gantry-compiler",
    "gantry-compiler",
    "../gantry-compiler",
];

pub struct Compiler {
    pub path: PathBuf,
    /// Changes whenever the executable does.
    pub identity: [u64; 3],
}

pub fn compiler() -> Result<Compiler, Error> {
    let candidates: Vec<PathBuf> = match std::env::var_os("GANTRY_COMPILER") {
        Some(path) if !path.is_empty() => vec![path.into()],
        _ => {
            let home = home().unwrap_or_else(|| "/usr/lib".into());
            PLACES.iter().map(|place| home.join(place)).collect()
        }
    };
    candidates.iter().find_map(|path| at(path)).ok_or_else(|| {
        let expected = candidates[0].display();
        let log = format!("error: Gantry's compiler is missing; it should be at {expected}\n");
        Error::new(ErrorKind::Unavailable, log)
    })
}

fn at(path: &Path) -> Option<Compiler> {
    let metadata = path.metadata().ok().filter(|found| found.is_file())?;
    let (seconds, nanoseconds) = (metadata.mtime() as u64, metadata.mtime_nsec() as u64);
    Some(Compiler {
        path: path.to_owned(),
        identity: [metadata.len(), seconds, nanoseconds],
    })
}

/// The real folder of the library or executable that holds this code.
fn home() -> Option<PathBuf> {
    let address = home as *const () as usize;
    let file = match loaded_name(address) {
        Some(name) if name.is_absolute() => name.canonicalize().ok(),
        // A relative name meant something only in the directory that was current when loading.
        _ => None,
    };
    let file = file.or_else(|| mapped_name(address))?;
    file.parent().map(Path::to_owned)
}

fn loaded_name(address: usize) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain pointers, for which zero is valid. `dladdr` takes any address,
    // and the name it gives lives as long as this code stays loaded.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as *const _, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(info.dli_fname)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

fn mapped_name(address: usize) -> Option<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let range = line.split(|&byte| byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|number| usize::from_str_radix(number, 16).ok());
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        (start?..end?)
            .contains(&address)
            .then(|| OsStr::from_bytes(path).into())
    })
}
