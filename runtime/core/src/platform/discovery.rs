//! Finding plugin files.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::log::{self, Level};

const SYSTEM_FOLDER: &str = "/etc/gantry/plugins";

/// A file that is named like a plugin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct PluginFile {
    /// The `NAME` of `libgantry_plugin_NAME.so`.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
}

/// Every plugin file, without opening any: those on `GANTRY_PLUGIN_PATH`, the user's, the system's and
/// Gantry's own. Only the first of each name is ever loaded.
pub fn plugin_files() -> Vec<PluginFile> {
    let named = std::env::var_os("GANTRY_PLUGIN_PATH").unwrap_or_default();
    let named = std::env::split_paths(&named).filter(|folder| !folder.as_os_str().is_empty());
    let system = Some(PathBuf::from(SYSTEM_FOLDER)).filter(|folder| folder.exists());
    let bundled = gantry_os::installation_root().map(|root| root.join("lib/gantry/plugins"));
    let folders = named.chain(user_folder()).chain(system).chain(bundled);
    folders.flat_map(|folder| files_in(&folder)).collect()
}

/// Under `sudo`, `HOME` may be another user's, whose code must not run.
fn user_folder() -> Option<PathBuf> {
    let base = gantry_os::user_folder("XDG_CONFIG_HOME", ".config")?;
    let folder = base.join("gantry/plugins");
    // SAFETY: it only reads an id.
    let user = unsafe { libc::geteuid() };
    if folder.metadata().ok()?.uid() != user {
        let folder = folder.display();
        log::always(format_args!(
            "{folder} is skipped, since another user owns it"
        ));
        return None;
    }
    Some(folder)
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
