//! Whether a debugger is watching.

use crate::above_standard_streams;

/// Whether a debugger has attached to this process, or `GANTRY_DEBUGGER` announces one.
pub fn is_debugged() -> bool {
    if std::env::var_os("GANTRY_DEBUGGER").is_some_and(|value| !value.is_empty()) {
        return true;
    }
    let status = above_standard_streams(|| std::fs::read("/proc/self/status"));
    let status = status.unwrap_or_default();
    let mut lines = status.split(|&byte| byte == b'\n');
    let tracer = lines.find_map(|line| line.strip_prefix(b"TracerPid:"));
    tracer.is_some_and(|process| process.trim_ascii() != b"0")
}
