//! Shows loaded code to debuggers and to `perf`. A failure here never fails a program.

mod gdb;
mod linked;
mod perf;
mod sources;

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use crate::Symbol;
use crate::arena::Pages;
pub(crate) use gdb::Registration;
pub(crate) use linked::Loaded;

/// Debuggers know the object for as long as the result lives.
pub(crate) fn announce(
    object: &Loaded<'_>,
    pages: &Pages,
    functions: &[(&str, Symbol)],
) -> Option<Registration> {
    let is_profiled = perf::is_wanted();
    let mut sources = sources::of(object);
    if !sources.is_empty() && (is_profiled || gantry_os::is_debugged()) {
        sources.iter_mut().for_each(sources::Source::save);
    }
    if is_profiled {
        perf::list(functions);
        if let Ok(file) = object.link(&sources, linked::Text::Included) {
            let _ = perf::run_from_file(pages, &file);
        }
    }
    let symbols = object.link(&sources, linked::Text::Omitted);
    symbols.ok().map(Registration::new)
}

/// The user's own folder for files that tools read, also after the process has ended.
fn folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let path = std::path::absolute(std::env::temp_dir().join(format!("gantry-{user}")))?;
    // If this fails for another reason than that the folder is there, so does the next call.
    let _ = DirBuilder::new().mode(0o700).create(&path);
    let found = path.symlink_metadata()?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(path)
}
