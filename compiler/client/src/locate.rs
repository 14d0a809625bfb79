//! Finds the compiler's executable.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::{Error, ErrorKind};

const INSTALLED: &str = "libexec/gantry/gantry-compiler";

/// Changes whenever the executable does.
pub type Identity = [u64; 4];

pub struct Compiler {
    pub path: PathBuf,
    pub identity: Identity,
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
    // A file that has not changed since the last look is not read again. The lock is only tried,
    // because in a forked child it may stay locked for ever.
    static LATEST: Mutex<Option<([u64; 4], u64)>> = Mutex::new(None);
    let change = [
        metadata.dev(),
        metadata.ino(),
        metadata.ctime() as u64,
        metadata.ctime_nsec() as u64,
    ];
    let known = LATEST
        .try_lock()
        .ok()
        .and_then(|latest| latest.filter(|it| it.0 == change));
    let hash = known.map_or_else(|| first_page_hash(&path), |(_, hash)| hash);
    if let Ok(mut latest) = LATEST.try_lock() {
        *latest = Some((change, hash));
    }
    let identity = [metadata.len(), seconds, nanoseconds, hash];
    Some(Compiler { path, identity })
}

/// Some packagers give every release the same time stamp. The first page holds the build id.
fn first_page_hash(path: &Path) -> u64 {
    let mut page = [0; 4096];
    // A file that can be run but not read is known by its size and time alone.
    let _ = File::open(path).and_then(|mut file| file.read(&mut page));
    let hash = blake3::hash(&page);
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
