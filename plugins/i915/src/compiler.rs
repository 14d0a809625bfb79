//! Finds Intel's compiler. Only Gantry's compiler process loads it.
//!
//! It is two libraries: `ocloc`, which is the interface, and IGC, which `ocloc` opens by name.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::product::Generation;

const VARIABLE: &str = "GANTRY_OCLOC";
const FOLDERS: [&str; 5] = [
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
];
const CURRENT: &str = "libocloc.so";
/// Intel's releases from 24.35 on have Gen9 and Gen11 only in this one.
const LEGACY: &str = "libocloc_legacy1.so";
/// The only IGC with Gen9 and Gen11, and how the names of all begin.
const FIRST_IGC: &str = "libigc.so.1";
const IGC: &str = "libigc.so.";

/// The device's features: they name the libraries, and keep cached kernels from outliving them.
pub(crate) fn features(generation: Generation) -> Result<String, String> {
    let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders: Vec<PathBuf> = std::env::split_paths(&library_path).collect();
    folders.retain(|folder| folder.is_absolute());
    folders.extend(FOLDERS.map(PathBuf::from));
    let named = std::env::var_os(VARIABLE).filter(|path| !path.is_empty());
    let named = named.map(std::path::absolute).transpose();
    let named = named.map_err(|error| format!("{VARIABLE}: {error}"))?;

    let [ocloc, igc] = find(generation, named, &folders)?;
    let stamps = [stamp(&ocloc)?, stamp(&igc)?].join("-");
    let (ocloc, igc) = (ocloc.display(), igc.display());
    if format!("{ocloc}{igc}").contains(',') {
        return Err(format!(
            "Intel's compiler cannot be used from a path with a comma: {ocloc}, {igc}"
        ));
    }
    Ok(format!("ocloc={ocloc},igc={igc},build={stamps}"))
}

/// The paths of `ocloc`, and of the IGC that it needs.
fn find(
    generation: Generation,
    named: Option<PathBuf>,
    folders: &[PathBuf],
) -> Result<[PathBuf; 2], String> {
    let is_legacy = generation < Generation::Twelve;
    let (names, package): (&[&str], _) = if is_legacy {
        (&[LEGACY, CURRENT], "intel-ocloc-legacy and libigc1")
    } else {
        (&[CURRENT], "intel-ocloc and libigc2")
    };
    let remedy = format!("install {package}, or on Debian 12 and Ubuntu 24.04 intel-opencl-icd");
    let missing = |name: &str| format!("Intel's compiler is missing: there is no {name}; {remedy}");

    let installed = || names.iter().find_map(|name| first_file(folders, name));
    let ocloc = named.or_else(installed).ok_or_else(|| missing(names[0]))?;
    let igc = igc_name(&ocloc)?;
    if is_legacy && igc != FIRST_IGC {
        let ocloc = ocloc.display();
        return Err(format!(
            "Intel's compiler at {ocloc} has dropped this GPU; {remedy}"
        ));
    }
    let beside = ocloc.with_file_name(&igc);
    let found = Some(beside).filter(|path| path.is_file());
    let found = found.or_else(|| first_file(folders, &igc));
    Ok([ocloc, found.ok_or_else(|| missing(&igc))?])
}

fn first_file(folders: &[PathBuf], name: &str) -> Option<PathBuf> {
    let mut paths = folders.iter().map(|folder| folder.join(name));
    paths.find(|path| path.is_file())
}

/// The name is a string in the library. Both versions of IGC may be installed, so nothing else tells.
fn igc_name(ocloc: &Path) -> Result<String, String> {
    let file = std::fs::read(ocloc).map_err(|error| unreadable(ocloc, &error))?;
    let name = memchr::memmem::find(&file, IGC.as_bytes()).map(|start| {
        let rest = file[start + IGC.len()..].iter();
        let version = rest.take_while(|byte| byte.is_ascii_digit());
        version.fold(IGC.to_owned(), |name, &digit| {
            format!("{name}{}", char::from(digit))
        })
    });
    name.ok_or_else(|| format!("{} is not Intel's {CURRENT}", ocloc.display()))
}

/// Changes when the file does.
fn stamp(path: &Path) -> Result<String, String> {
    let status = path.metadata().map_err(|error| unreadable(path, &error))?;
    Ok(format!("{:x}.{:x}", status.len(), status.mtime()))
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    format!("Intel's compiler is missing: {}: {error}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of what is chosen among files, each given with the IGC that it mentions.
    fn choice(generation: Generation, files: &[(&str, &str)]) -> Result<[String; 2], String> {
        let folder = tempfile::tempdir().unwrap();
        for (name, igc) in files {
            std::fs::write(folder.path().join(name), format!("\0{igc}\0")).unwrap();
        }
        let found = find(generation, None, &[folder.path().into()])?;
        Ok(found.map(|path| path.file_name().unwrap().to_str().unwrap().into()))
    }

    #[test]
    fn each_generation_gets_a_compiler_that_knows_it() {
        let igcs = [("libigc.so.1", ""), ("libigc.so.2", "")];
        let with = |more: &[(&'static str, &'static str)]| [&igcs, more].concat();
        let (old, new) = ((CURRENT, "libigc.so.1"), (CURRENT, "libigc.so.2"));
        let both = with(&[new, (LEGACY, "libigc.so.1")]);

        assert_eq!(
            choice(Generation::Nine, &both).unwrap(),
            [LEGACY, "libigc.so.1"]
        );
        assert_eq!(
            choice(Generation::Eleven, &both).unwrap(),
            [LEGACY, "libigc.so.1"]
        );
        assert_eq!(
            choice(Generation::Twelve, &both).unwrap(),
            [CURRENT, "libigc.so.2"]
        );
        for generation in [Generation::Nine, Generation::Twelve] {
            assert_eq!(
                choice(generation, &with(&[old])).unwrap(),
                [CURRENT, "libigc.so.1"]
            );
        }
        let dropped = choice(Generation::Nine, &with(&[new])).unwrap_err();
        assert!(dropped.contains("has dropped this GPU; install intel-ocloc-legacy"));
        let missing = choice(Generation::Twelve, &[new, igcs[0]]).unwrap_err();
        assert!(missing.contains("there is no libigc.so.2"));
    }
}
