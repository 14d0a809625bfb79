//! Write a Gantry device plugin in Rust.
//!
//! Implement [`Plugin`], [`Device`] and [`Queue`], name the first in [`export_plugin!`], and build
//! a `cdylib` called `gantry_plugin_NAME`. The SDK supplies the C table, catches panics, and passes
//! error messages to the host. [`abi::GantryPlugin`] has the full contract of each hook.
//!
//! A hook must not wait for running work, and many drivers' calls do. [`submission`] makes such
//! calls for a queue on a thread of its own, and [`release`] keeps them for when the device is idle.

#![warn(missing_docs)]

mod error;
#[doc(hidden)]
pub mod export;
pub mod extension;
pub mod host;
pub mod mirror;
pub mod native;
pub mod pieces;
pub mod release;
pub mod slices;
pub mod staging;
pub mod submission;
pub mod timeline;
mod traits;
mod types;

use gantry_os::sync;

pub use error::{Error, Result};
pub use gantry_abi as abi;
pub use gantry_os as os;
pub use traits::{Device, Plugin, Queue};
pub use types::{DeviceInfo, Fill, Global, Image, KernelInfo, Launch, Wait};

/// Locks a mutex even after a panic, which its own hook has already reported.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
