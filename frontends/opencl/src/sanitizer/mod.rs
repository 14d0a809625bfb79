//! What `gantry sanitize` checks in an application's calls. Without it, each function returns at once.

pub(crate) mod handles;
pub(crate) mod memory;
