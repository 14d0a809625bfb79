//! What every layer needs: errors, the log, callbacks, and life in someone else's process.

pub mod callbacks;
pub(crate) mod error;
pub(crate) mod exit;
pub mod exit_gate;
pub mod log;
pub(crate) mod process;
pub(crate) mod unattended;
