//! Facts about how a device runs kernels.

use gantry_abi::*;

use super::Extension;

/// How a device runs kernels. [`GantryTargetExtension`] explains each field.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Target {
    pub flags: u64,
    pub sub_group_size: u32,
    pub max_argument_bytes: u32,
    pub sub_group_sizes: u64,
}

impl<D> Extension<D> {
    /// Says how the device runs kernels.
    pub fn target(target: Target) -> Self {
        Self::new(GANTRY_EXTENSION_TARGET, move || GantryTargetExtension {
            flags: target.flags,
            sub_group_size: target.sub_group_size,
            max_argument_bytes: target.max_argument_bytes,
            sub_group_sizes: target.sub_group_sizes,
            ..GantryTargetExtension::empty()
        })
    }
}
