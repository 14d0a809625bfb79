//! Gantry's host runtime. It knows no programming model and names no plugin.
//!
//! [`devices`] loads the plugins. A [`Buffer`] follows the work from device to device. A [`Queue`]
//! takes [`Command`]s and returns [`Event`]s; a command whose dependencies are met is handed to
//! the plugin on the caller's thread, and a thread that waits collects the results itself.
//!
//! ```no_run
//! use gantry_core::{Buffer, Queue, QueueOptions};
//!
//! let device = gantry_core::devices()?.devices[0];
//! let queue = Queue::new(device, QueueOptions::default())?;
//! let buffer = Buffer::new(4)?;
//! queue.write(&buffer, 0, b"data")?;
//! let mut copy = [0; 4];
//! queue.read(&buffer, 0, &mut copy)?;
//! # Ok::<(), gantry_core::Error>(())
//! ```
//!
//! No lock is held while a hook or a callback runs. `docs/errors.md` has the failure model.

#![warn(missing_docs)]

pub mod callbacks;
mod device;
mod error;
mod event;
mod exit;
mod exit_gate;
pub mod log;
mod memory;
mod module;
mod plugin;
mod process;
mod program;
mod queue;
mod sync;
mod unattended;
mod work;

pub use device::{Device, DeviceInfo, DeviceKind, LossListener};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, Status, Times, UserEvent};
pub use exit::{end_process, limit_exit, report_fatal};
pub use gantry_abi as abi;
pub use gantry_compiler as compiler;
pub use gantry_os::{ReserveAllocator, installation_root, now_ns, with_default_float_mode};
pub use gantry_trace as trace;
pub use memory::{Allocation, Buffer, MemoryKind, Region, check_reserve};
pub use module::{Global, Image, Kernel, KernelLimits, Module};
pub use plugin::{Inventory, PluginFile, Unavailable, devices, plugin_files};
pub use process::forked;
pub use program::Program;
pub use queue::{FailureListener, Queue, QueueOptions};
pub use work::{Arguments, Command, Extent, Grid, Interest, Launch, Operation, Order, Place};
