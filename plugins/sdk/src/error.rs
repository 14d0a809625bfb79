//! A hook's failure.

use std::fmt;

use gantry_abi::*;

/// The result of a hook.
pub type Result<T> = std::result::Result<T, Error>;

/// A status for the host, and a cause for the user.
#[derive(Clone, Debug)]
pub struct Error {
    status: GantryStatus,
    cause: String,
}

impl Error {
    fn new(status: GantryStatus, cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        Self { status, cause }
    }

    /// The call failed and had no effect. The device is still usable.
    pub fn failed(cause: impl fmt::Display) -> Self {
        Self::new(GANTRY_FAILED, cause)
    }

    /// As [`Self::failed`], for want of memory.
    pub fn out_of_memory(cause: impl fmt::Display) -> Self {
        Self::new(GANTRY_OUT_OF_MEMORY, cause)
    }

    /// As [`Self::failed`], because the image has nothing of this name.
    pub fn not_found(name: &str) -> Self {
        Self::new(GANTRY_NOT_FOUND, format_args!("the image has no {name}"))
    }

    /// As [`Self::failed`], but the call may succeed later. Only for an optional image, `connect`,
    /// or making a graph.
    pub fn busy(cause: impl fmt::Display) -> Self {
        Self::new(GANTRY_BUSY, cause)
    }

    /// The device can no longer be trusted, and will not touch host memory again.
    pub fn lost(cause: impl fmt::Display) -> Self {
        Self::new(GANTRY_DEVICE_LOST, cause)
    }

    /// As [`Self::lost`], but its work may still be running.
    pub fn hung(cause: impl fmt::Display) -> Self {
        Self::new(GANTRY_DEVICE_HUNG, cause)
    }

    /// The status that the host will see.
    pub fn status(&self) -> GantryStatus {
        self.status
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.cause)
    }
}

impl std::error::Error for Error {}
