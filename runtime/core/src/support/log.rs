//! Messages on standard error, shown only if `GANTRY_LOG` asks for them.

use std::fmt::Display;
use std::sync::atomic::{AtomicU8, Ordering};

/// How much a message matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// A call or a command failed.
    Error = 1,
    /// Something was ignored or worked around.
    Warning,
    /// Plugins, devices and builds.
    Info,
    /// Everything.
    Debug,
}

const UNREAD: u8 = u8::MAX;

// Not a `OnceLock`: a forked child must be able to log without waiting for a thread it lacks.
static THRESHOLD: AtomicU8 = AtomicU8::new(UNREAD);

fn threshold_from_environment() -> u8 {
    let setting = std::env::var("GANTRY_LOG").unwrap_or_default();
    match setting.to_ascii_lowercase().as_str() {
        "" | "0" | "off" => 0,
        "error" => Level::Error as u8,
        "warn" | "warning" => Level::Warning as u8,
        "debug" | "trace" | "all" => Level::Debug as u8,
        _ => Level::Info as u8,
    }
}

/// Whether messages of this level are shown.
pub fn enabled(level: Level) -> bool {
    let mut threshold = THRESHOLD.load(Ordering::Relaxed);
    if threshold == UNREAD {
        threshold = threshold_from_environment();
        THRESHOLD.store(threshold, Ordering::Relaxed);
    }
    level as u8 <= threshold
}

/// Writes one line, if its level is shown.
pub fn write(level: Level, message: impl Display) {
    if enabled(level) {
        let label = match level {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Info => "info",
            Level::Debug => "debug",
        };
        always(format_args!("{label}: {message}"));
    }
}

/// Writes one line whatever `GANTRY_LOG` says, for a front end whose standard demands a message.
pub fn always(message: impl Display) {
    let line = format!("gantry: {message}\n");
    // SAFETY: the buffer is valid for its length. One call takes no lock and keeps lines whole.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
