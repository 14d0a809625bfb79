//! Where AMD's runtime may be installed.

use std::cmp::Reverse;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub(crate) const SONAME: &str = "libhsa-runtime64.so.1";

/// What to open, best first. The last is the bare name, for the system's loader to find.
pub(crate) fn candidates() -> Vec<PathBuf> {
    // A process can have only one runtime.
    let mut found = if is_loaded() {
        Vec::new()
    } else {
        let variable = |name| env::var_os(name).unwrap_or_default();
        let folders = users_folders(&variable("ROCM_PATH"), &variable("LD_LIBRARY_PATH"));
        installed(folders, Path::new("/opt"))
    };
    found.push(SONAME.into());
    found
}

/// An empty setting names no folder, and so not the current one.
fn users_folders(rocm_path: &OsStr, library_path: &OsStr) -> Vec<PathBuf> {
    let chosen = (!rocm_path.is_empty()).then(|| Path::new(rocm_path).join("lib"));
    let listed = env::split_paths(library_path).filter(|folder| !folder.as_os_str().is_empty());
    chosen.into_iter().chain(listed).collect()
}

fn is_loaded() -> bool {
    let flags = libc::RTLD_NOLOAD | libc::RTLD_LAZY;
    // SAFETY: with these flags, no library is loaded and no constructor runs.
    unsafe { libloading::os::unix::Library::open(Some(SONAME), flags) }.is_ok()
}

/// The runtimes in the user's folders, and then those that AMD's packages put under `opt`.
fn installed(folders: Vec<PathBuf>, opt: &Path) -> Vec<PathBuf> {
    let version = |root: &PathBuf| -> Option<Vec<u32>> {
        let numbers = root.file_name()?.to_str()?.strip_prefix("rocm-")?;
        numbers.split('.').map(|part| part.parse().ok()).collect()
    };
    let entries = opt.read_dir().into_iter().flatten().flatten();
    let mut releases: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    releases.retain(|root| version(root).is_some());
    releases.sort_by_key(|root| Reverse(version(root)));
    let roots = std::iter::once(opt.join("rocm")).chain(releases);
    (folders.into_iter())
        .chain(roots.map(|root| root.join("lib")))
        .map(|folder| folder.join(SONAME))
        .filter(|file| file.is_file())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_setting_does_not_mean_the_current_folder() {
        let folders = |rocm: &str, list: &str| users_folders(rocm.as_ref(), list.as_ref());
        assert_eq!(folders("", ":/b:"), [Path::new("/b")]);
        assert_eq!(folders("/a", ""), [Path::new("/a/lib")]);
    }

    #[test]
    fn the_users_choice_comes_first_and_then_the_newest_release() {
        let opt = tempfile::tempdir().unwrap();
        let folder = |root: &str| opt.path().join(root).join("lib");
        let best_first = ["mine", "rocm", "rocm-6.10.0", "rocm-6.4.1", "rocm-5.7.3"];
        for root in best_first.iter().chain(&["other", "rocm-old"]) {
            std::fs::create_dir_all(folder(root)).unwrap();
            std::fs::write(folder(root).join(SONAME), "").unwrap();
        }
        std::fs::create_dir_all(folder("rocm-7.0.0")).unwrap();
        assert_eq!(
            installed(vec![folder("absent"), folder("mine")], opt.path()),
            best_first.map(|root| folder(root).join(SONAME))
        );
    }
}
