//! Whether the user may open the GPUs' device files.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::Finding;

/// Each folder, and how the names in it begin.
const PLACES: [(&str, &str); 4] = [
    ("/dev", "nvidia"),
    ("/dev", "kfd"),
    ("/dev", "dxg"),
    ("/dev/dri", "renderD"),
];

pub(super) fn examine() -> Vec<Finding> {
    let mut files: Vec<PathBuf> = PLACES.into_iter().flat_map(device_files).collect();
    if files.is_empty() {
        return vec![Finding::note(
            "there is no /dev/nvidia*, /dev/kfd, /dev/dxg or /dev/dri/renderD*",
            "No GPU driver is loaded, or this container was not given the GPU.",
        )];
    }
    files.sort();
    files.iter().map(|file| examine_file(file)).collect()
}

fn device_files((folder, prefix): (&str, &str)) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let matching = entries.filter(|entry| {
        entry.file_name().as_bytes().starts_with(prefix.as_bytes())
            && entry.file_type().is_ok_and(|kind| kind.is_char_device())
    });
    matching.map(|entry| entry.path()).collect()
}

fn examine_file(file: &Path) -> Finding {
    // Opening the file instead could wake the GPU.
    let Err(cause) = access(file, Access::READ_OK | Access::WRITE_OK) else {
        return Finding::fine(format_args!("{} may be read and written", file.display()));
    };
    let advice = match file.metadata().map(|found| found.gid()) {
        Ok(0) | Err(_) => "Ask the administrator for access to it.".to_owned(),
        Ok(id) => {
            let groups = std::fs::read_to_string("/etc/group").unwrap_or_default();
            let group = group_name(&groups, id).map_or(id.to_string(), str::to_owned);
            format!("Run 'sudo usermod -aG {group} $USER', then log in again.")
        }
    };
    Finding::problem(format_args!("{}: {cause}", file.display()), advice)
}

fn group_name(groups: &str, id: u32) -> Option<&str> {
    groups.lines().find_map(|line| {
        let mut fields = line.split(':');
        let (name, number) = (fields.next()?, fields.nth(1)?);
        (number.parse() == Ok(id)).then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_group_to_join() {
        let groups = "root:x:0:\nbroken\nrender:x:109:ann\n";
        assert_eq!(group_name(groups, 109), Some("render"));
        assert_eq!(group_name(groups, 10), None);
    }

    #[test]
    fn a_file_that_cannot_be_used_is_a_problem() {
        assert!(!examine_file(Path::new("/dev/null")).is_problem);
        assert!(examine_file(Path::new("/dev/null/none")).is_problem);
    }
}
