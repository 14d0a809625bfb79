//! Finds Intel's compiler. Only Gantry's compiler process loads it.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const VARIABLE: &str = "GANTRY_OCLOC";
const FOLDERS: [&str; 4] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];

fn installed(name: &str) -> Option<PathBuf> {
    let mut paths = FOLDERS
        .into_iter()
        .map(|folder| Path::new(folder).join(name));
    paths.find(|path| path.is_file())
}

/// Changes when the file does.
fn stamp(path: &Path) -> Result<String, String> {
    let status = path
        .metadata()
        .map_err(|error| format!("Intel's compiler is missing: {}: {error}", path.display()))?;
    Ok(format!("{:x}.{:x}", status.len(), status.mtime()))
}

/// The device's features: they name the library, and keep cached kernels from outliving it.
pub(crate) fn features() -> Result<String, String> {
    let missing = |name| {
        format!(
            "Intel's compiler is missing: there is no {name} (Debian has it in intel-opencl-icd)"
        )
    };
    let find = |name| installed(name).ok_or_else(|| missing(name));
    let ocloc = match std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        Some(path) => std::path::absolute(path).map_err(|error| format!("{VARIABLE}: {error}"))?,
        None => find("libocloc.so")?,
    };
    let stamps = [stamp(&ocloc)?, stamp(&find("libigc.so.1")?)?];
    Ok(format!(
        "ocloc={},build={}",
        ocloc.display(),
        stamps.join("-")
    ))
}
