//! The core's errors: a kind to act on, and a sentence for the user.

use std::sync::Arc;

/// The result of a core call.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request was refused, and nothing was queued.
    InvalidArgument,
    /// The request was refused because it exceeds a limit of the device or the kernel.
    OverLimit,
    /// The host or the device has too little memory. The device stays usable.
    OutOfMemory,
    /// The image has no such kernel or variable.
    NotFound,
    /// An optional image cannot be loaded now without holding up other work. Try again later.
    Busy,
    /// A hook failed. The device stays usable.
    Failed,
    /// The device could not start.
    DeviceUnavailable,
    /// The device is lost, with all its unfinished work.
    DeviceLost,
    /// The command never ran, because one that it depends on failed.
    DependencyFailed,
    /// The application failed a user event with this code.
    Cancelled(i32),
    /// The runtime has shut down, or this is a forked child that cannot use what it has inherited.
    ShutDown,
}

/// A failure and its cause. Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

impl Error {
    /// An error whose message names its cause.
    pub fn new(kind: ErrorKind, message: impl Into<Arc<str>>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error of a command that depends on one which failed with `self`.
    pub(crate) fn for_dependant(&self) -> Self {
        match self.kind {
            // Keep the root cause, however long the chain is.
            ErrorKind::DependencyFailed => self.clone(),
            _ => Self::new(
                ErrorKind::DependencyFailed,
                format!("an earlier command failed: {self}"),
            ),
        }
    }
}
