//! Finding plugin files.

use std::path::{Path, PathBuf};

use crate::log::{self, Level};

/// A file that is named like a plugin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct PluginFile {
    /// The `NAME` of `libgantry_plugin_NAME.so`.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
}

/// Every plugin file, without opening any. Those on `GANTRY_PLUGIN_PATH` come first, and only the
/// first of each name is ever loaded.
pub fn plugin_files() -> Vec<PluginFile> {
    let extra = std::env::var_os("GANTRY_PLUGIN_PATH").unwrap_or_default();
    let extra = std::env::split_paths(&extra).filter(|folder| !folder.as_os_str().is_empty());
    let bundled = gantry_os::installation_root().map(|root| root.join("lib/gantry/plugins"));
    let folders = extra.chain(bundled);
    folders.flat_map(|folder| files_in(&folder)).collect()
}

fn files_in(folder: &Path) -> Vec<PluginFile> {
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
            let (name, path) = (name.to_owned(), entry.path());
            Some(PluginFile { name, path })
        })
        .collect();
    files.sort();
    files
}
