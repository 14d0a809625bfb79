//! The OpenCL drivers that a program sees when it is not started by `gantry run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::{child, icd};

/// What a child process has learnt of an [`icd::Driver`].
#[derive(Serialize, Deserialize)]
struct Driver {
    library: PathBuf,
    platforms: Vec<String>,
    error: Option<i32>,
}

pub(super) fn examine(limit: Duration) -> Vec<Finding> {
    let root = gantry_core::installation_root().unwrap_or_default();
    let own = root.join("lib/libgantry.so.1");
    let own = own.canonicalize().unwrap_or(own);
    let folder = icd::vendors_folder();

    let mut findings = Vec::new();
    if let Err(error) = crate::run::usable_root() {
        findings.push(Finding::problem(error, "Move it to another folder."));
    }
    let mut seen: Vec<(PathBuf, Driver)> = Vec::new();
    for file in icd::files(&folder) {
        match open(&file, limit) {
            Ok(driver) => {
                findings.push(judge(&file, &driver, &own, &seen));
                seen.push((file, driver));
            }
            Err(error) => findings.push(Finding::problem(
                format_args!("{} is broken: {error:#}", file.display()),
                "Install its driver again, or remove the file.",
            )),
        }
    }
    if seen.iter().all(|(_, driver)| driver.library != own) {
        findings.push(Finding::note(
            format_args!("no file in {} names this Gantry", folder.display()),
            format_args!(
                "Programs on the system's ICD loader see it only under 'gantry run'. To register it, \
                 write the line {} to a file gantry.icd there.",
                own.display()
            ),
        ));
    }
    findings
}

fn open(file: &Path, limit: Duration) -> anyhow::Result<Driver> {
    let library = icd::library_in(file)?;
    let mut command = child::gantry(&["doctor", &format!("--probe={library}")])?;
    child::run(&mut command, limit)?.answer()
}

/// The child's side of [`open`].
pub(super) fn probe(library: &str) -> anyhow::Result<ExitCode> {
    child::answer(icd::Driver::open(library).map(|driver| Driver {
        platforms: driver.platforms.iter().filter_map(|it| it.name()).collect(),
        library: driver.library,
        error: driver.error,
    }))
}

fn judge(file: &Path, driver: &Driver, own: &Path, seen: &[(PathBuf, Driver)]) -> Finding {
    let (file, library) = (file.display(), driver.library.display());
    if driver.library != own && driver.platforms.iter().any(|name| name == icd::GANTRY) {
        return Finding::problem(
            format_args!("{file} points at another copy of Gantry, {library}"),
            "Programs may get that copy instead of this one. Remove the file, or that copy.",
        );
    }
    let is_twin = |other: &Driver| {
        let is_shared = |name| other.platforms.contains(name);
        other.library == driver.library || driver.platforms.iter().any(is_shared)
    };
    if let Some((twin, _)) = seen.iter().find(|(_, other)| is_twin(other)) {
        return Finding::problem(
            format_args!("{file} duplicates {}", twin.display()),
            "Programs may see the platform twice, or pick the older. Remove one of the files.",
        );
    }
    if let Some(error) = driver.error {
        // Intel's driver answers `CL_OUT_OF_HOST_MEMORY` on a machine without an Intel GPU.
        return Finding::note(
            format_args!("{file}: {library} offers no platform, and answers with error {error}"),
            "Programs do not see it. Some drivers answer so when their hardware is absent.",
        );
    }
    match driver.platforms.join(", ").as_str() {
        "" => Finding::fine(format_args!("{file}: {library} finds no device")),
        names => Finding::fine(format_args!("{file}: {library} offers {names}")),
    }
}
