//! Finds the compiler's executable.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::{Error, ErrorKind};

const INSTALLED: &str = "libexec/gantry/gantry-compiler";

pub struct Compiler {
    pub path: PathBuf,
    /// Changes whenever the executable does.
    pub identity: [u64; 3],
}

pub fn compiler() -> Result<Compiler, Error> {
    let missing = |path: PathBuf| {
        let path = path.display();
        let log = format!("error: Gantry's compiler is missing; it should be at {path}\n");
        Error::new(ErrorKind::Unavailable, log)
    };
    if let Some(path) = std::env::var_os("GANTRY_COMPILER").filter(|path| !path.is_empty()) {
        return at(PathBuf::from(&path)).ok_or_else(|| missing(path.into()));
    }
    nearby().map_or_else(
        || {
            let root = gantry_os::installation_root().unwrap_or_else(|| "PREFIX".into());
            at(root.join(INSTALLED)).ok_or_else(|| missing(root.join(INSTALLED)))
        },
        Ok,
    )
}

/// From `lib/` or `bin/` of an installed tree, or from Cargo's `release/` and `release/deps/`.
fn nearby() -> Option<Compiler> {
    let file = gantry_os::own_file()?;
    let (folder, above) = (file.parent()?, file.parent()?.parent()?);
    let places = [
        above.join(INSTALLED),
        folder.join("gantry-compiler"),
        above.join("gantry-compiler"),
    ];
    places.into_iter().find_map(at)
}

fn at(path: PathBuf) -> Option<Compiler> {
    let metadata = path.metadata().ok().filter(|found| found.is_file())?;
    let (seconds, nanoseconds) = (metadata.mtime() as u64, metadata.mtime_nsec() as u64);
    let identity = [metadata.len(), seconds, nanoseconds];
    Some(Compiler { path, identity })
}
