//! The record of commands and state, in the file that `GANTRY_SIM_TRACE` names.

use std::ffi::OsString;
use std::io::Write;
use std::sync::LazyLock;

static FILE: LazyLock<Option<OsString>> = LazyLock::new(|| std::env::var_os("GANTRY_SIM_TRACE"));

/// Appends a line, if there is such a file.
pub fn trace(name: &str, dwords: &[u32]) {
    let Some(path) = &*FILE else {
        return;
    };
    let words: Vec<_> = dwords.iter().map(|dword| format!("{dword:x}")).collect();
    let mut file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    writeln!(file, "{name} {}", words.join(" ")).unwrap();
}
