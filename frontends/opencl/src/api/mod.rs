//! The entry points. Parameters keep the specification's names, which error sentences quote.

pub(crate) mod absent;
pub(crate) mod buffer;
pub(crate) mod build;
pub(crate) mod context;
pub(crate) mod device;
pub(crate) mod device_info;
pub(crate) mod event;
pub(crate) mod execution_info;
pub(crate) mod image;
pub(crate) mod image_transfer;
pub(crate) mod kernel;
pub(crate) mod kernel_info;
mod language_info;
pub(crate) mod launch;
pub(crate) mod map;
pub(crate) mod memory;
mod part;
pub(crate) mod partition;
pub(crate) mod platform;
pub(crate) mod program;
pub(crate) mod queue;
pub(crate) mod sampler;
pub(crate) mod shared_memory;
mod spirv_info;
pub(crate) mod transfer;
pub(crate) mod unified_memory;
mod version;
