//! What differs between the host's processors.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod own;

pub(crate) use own::{LEVELS, model, supported_level};

pub(crate) struct Model {
    pub(crate) name: String,
    pub(crate) vendor: String,
    pub(crate) vendor_id: u32,
    /// For the compiler.
    pub(crate) features: Vec<String>,
}
