//! The OpenCL drivers that a program sees when it is not started by `gantry run`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::Finding;
use super::probe::Driver;
use crate::child;

const DEFAULT_FOLDER: &str = "/etc/OpenCL/vendors";

pub(super) fn examine(limit: Duration) -> Vec<Finding> {
    let root = gantry_core::installation_root().unwrap_or_default();
    let own = root.join("lib/libgantry.so.1");
    let own = own.canonicalize().unwrap_or(own);
    let folder = vendors_folder();

    let mut findings = Vec::new();
    if let Err(error) = crate::run::usable_root() {
        findings.push(Finding::problem(error, "Move it to another folder."));
    }
    let mut seen: Vec<(PathBuf, Driver)> = Vec::new();
    for file in icd_files(&folder) {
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

/// The folder that the loader reads.
fn vendors_folder() -> PathBuf {
    let chosen = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].map(std::env::var_os);
    let mut folders = chosen.into_iter().flatten().map(PathBuf::from);
    let folder = folders.find(|folder| folder.is_dir());
    folder.unwrap_or_else(|| DEFAULT_FOLDER.into())
}

fn icd_files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|end| end == "icd"));
    files.sort();
    files
}

fn open(file: &Path, limit: Duration) -> anyhow::Result<Driver> {
    ensure!(file.is_file(), "it is no regular file");
    let text = std::fs::read_to_string(file)?;
    let library = text.lines().next().unwrap_or_default();
    ensure!(!library.is_empty(), "it names no library");

    let mut command = child::gantry(&["doctor", &format!("--probe={library}")])?;
    let outcome = child::run(&mut command, limit)?;
    if let Some(failure) = outcome.failure {
        bail!("{library}: {failure}");
    }
    // The driver may have printed too.
    let mut lines = outcome.output.lines();
    let answer = lines.find_map(|line| serde_json::from_str::<Result<Driver, String>>(line).ok());
    let answer = answer.with_context(|| format!("{library} ended the process"))?;
    answer.map_err(anyhow::Error::msg)
}

fn judge(file: &Path, driver: &Driver, own: &Path, seen: &[(PathBuf, Driver)]) -> Finding {
    let (file, library) = (file.display(), driver.library.display());
    if driver.library != own && driver.platforms.iter().any(|name| name == "Gantry") {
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
