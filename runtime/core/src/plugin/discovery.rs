//! Finding plugin files.

use std::path::{Path, PathBuf};

use crate::log::{self, Level};

/// Every plugin's name and file. `GANTRY_PLUGIN_PATH` comes first, and the first of a name wins.
pub(super) fn plugin_files() -> Vec<(String, PathBuf)> {
    let extra = std::env::var_os("GANTRY_PLUGIN_PATH").unwrap_or_default();
    let extra = std::env::split_paths(&extra).filter(|folder| !folder.as_os_str().is_empty());
    let bundled = crate::installation_root().map(|root| root.join("lib/gantry/plugins"));

    let mut found: Vec<(String, PathBuf)> = Vec::new();
    for folder in extra.chain(bundled) {
        for (name, path) in files_in(&folder) {
            if found.iter().all(|(known, _)| *known != name) {
                found.push((name, path));
            }
        }
    }
    found
}

fn files_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = match std::fs::read_dir(folder) {
        Ok(entries) => entries,
        Err(error) => {
            let folder = folder.display();
            log::write(
                Level::Warning,
                format_args!("no plugins in {folder}: {error}"),
            );
            return Vec::new();
        }
    };
    let mut files: Vec<_> = entries
        .flatten()
        .filter_map(|entry| {
            let file = entry.file_name().into_string().ok()?;
            let name = file
                .strip_prefix("libgantry_plugin_")?
                .strip_suffix(".so")?;
            Some((name.to_owned(), entry.path()))
        })
        .collect();
    files.sort();
    files
}
