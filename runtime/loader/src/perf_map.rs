//! Gives loaded functions their names in `perf`, which reads `/tmp/perf-PID.map` for code that lies
//! in no file.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use crate::Symbol;

/// `perf record` sets the first for the command that it starts.
const VARIABLES: [&str; 2] = ["PERF_BUILDID_DIR", "GANTRY_PERF_MAP"];

pub(crate) fn is_wanted() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    VARIABLES.into_iter().any(is_set)
}

pub(crate) fn publish(functions: &[(&str, Symbol)]) {
    let lines = functions
        .iter()
        .map(|(name, at)| format!("{:x} {:x} {}\n", at.address, at.size, name.escape_debug()));
    let mut options = File::options();
    options.append(true).create(true);
    options.mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let file = gantry_os::above_standard_streams(|| options.open(path));
    // A profile without names is no reason to fail a program.
    let _ = file.and_then(|mut file| file.write_all(lines.collect::<String>().as_bytes()));
}
