//! Why a build failed.

use serde::{Deserialize, Serialize};

/// A failed build.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{}", log.trim_end())]
pub struct Error {
    pub kind: ErrorKind,
    /// The build log. It always names the cause.
    pub log: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The program is at fault: bad source, an undefined function, unreadable bitcode.
    Rejected,
    /// The input is too large, or the build took too long.
    Limit,
    /// The compiler died during this build. The next build starts a new one.
    Crashed,
    /// The compiler is not installed or cannot be started.
    Unavailable,
}

impl Error {
    pub fn new(kind: ErrorKind, log: impl Into<String>) -> Self {
        let log = log.into();
        Self { kind, log }
    }
}
