//! Shows code to `perf`.
//!
//! `perf annotate` reads only code that runs from a file. Where that is not possible, the list in
//! `/tmp/perf-PID.map` still gives functions their names.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicU32, Ordering};

use gantry_os::above_standard_streams;

use crate::Symbol;
use crate::arena::Pages;

/// `perf record` sets the first for the command that it starts.
const VARIABLES: [&str; 2] = ["PERF_BUILDID_DIR", "GANTRY_PERF_MAP"];
/// Each file takes one of the process's 65,000 mappings.
const MOST_FILES: u32 = 10_000;

pub(super) fn is_wanted() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    VARIABLES.into_iter().any(is_set)
}

pub(super) fn list(functions: &[(&str, Symbol)]) {
    let lines = functions
        .iter()
        .map(|(name, at)| format!("{:x} {:x} {}\n", at.address, at.size, name.escape_debug()));
    let mut options = File::options();
    options.append(true).create(true);
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = above_standard_streams(|| options.open(path));
    let _ = file.and_then(|mut file| file.write_all(lines.collect::<String>().as_bytes()));
}

/// Saves `linked`, which has the text from its second page on, and maps that over `pages`.
pub(super) fn run_from_file(pages: &Pages, linked: &[u8]) -> io::Result<()> {
    static FILES: AtomicU32 = AtomicU32::new(0);
    if FILES.fetch_add(1, Ordering::Relaxed) >= MOST_FILES {
        return Ok(());
    }
    let name = format!("kernel-{}-{}.so", std::process::id(), gantry_os::now_ns());
    let path = super::folder()?.join(name);
    let mut file = above_standard_streams(|| File::create_new(path))?;
    file.write_all(linked)?;
    // SAFETY: the file has the same bytes there, and lies in a folder that no other user can open.
    unsafe { pages.map_text_from(&file, rustix::param::page_size() as u64) }
}
