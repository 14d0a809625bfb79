//! Gantry's host runtime: devices, memory, queues, events and failure. It knows no programming
//! model and names no plugin. `gantry-program` builds and launches kernels on top of it.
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
//! # Layers
//!
//! Each module imports only from those above it in this table, and a test checks that.
//!
//! | Module | Holds |
//! |---|---|
//! | `support` | errors, the log, callbacks, forks and exit |
//! | `plugin` | one loaded plugin and its hooks |
//! | `device` | a device's states, its streams, and its loss |
//! | `platform` | finding plugins, the services that they call, and shutting down |
//! | `memory` | allocations, buffers and the address map |
//! | `module` | loaded code |
//! | `work` | operations: launches, graphs of them, copies and fills |
//! | `queue` | commands, events and migration |
//!
//! # Choices
//!
//! - A plugin's queue, which the core calls a *stream*, is in order and counts completed operations.
//!   So an event is a stream and a count, and costs the driver nothing until someone waits for it.
//! - There is no scheduler thread. Whichever thread finds work does it, so a launch and its wait
//!   involve one thread.
//! - No lock is held while a hook or a callback runs, because either may call `exit` or never return.
//! - An operation owns all the memory and code that it touches. If a device hangs, those are leaked.
//!
//! `docs/errors.md` has the failure model.

#![warn(missing_docs)]

mod device;
mod memory;
mod module;
mod platform;
mod plugin;
mod queue;
mod support;
mod work;

use gantry_os::sync;
use support::{error, exit, process, unattended};

pub use device::{
    Device, DeviceInfo, DeviceKind, Extensions, Identity, Interop, LanguageChanges, LossListener,
    NativeImage, NativeQueue, check_usable,
};
pub use gantry_abi as abi;
pub use gantry_os::{ReserveAllocator, installation_root, now_ns, with_default_float_mode};
pub use gantry_trace as trace;
pub use memory::{
    Allocation, Buffer, Heap, HostAccess, MemoryKind, Region, Texture, WeakAllocation,
    check_reserve,
};
pub use module::{Global, Image, Kernel, KernelLimits, Module};
pub use platform::{Inventory, PluginFile, Unavailable, devices, on_shutdown, plugin_files};
pub use queue::{
    Command, Event, FailureListener, Interest, Order, Queue, QueueOptions, Status, Times,
    UserEvent, Users,
};
pub use support::error::{Error, ErrorKind, Result};
pub use support::exit::{end_process, limit_exit, report_fatal};
pub use support::process::check_not_inherited;
pub use support::{callbacks, exit_gate, log};
pub use work::{
    Arguments, Binding, Extent, Graph, GraphCache, Grid, Launch, MakeOperation, Operation, Place,
    TimeListener,
};
