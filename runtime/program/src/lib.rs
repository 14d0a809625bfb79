//! Builds OpenCL C for a device of `gantry-core`, and launches it.
//!
//! ```no_run
//! use gantry_program::{Array, Program, Queue};
//!
//! let device = gantry_program::default_device()?;
//! let queue = Queue::new(device, Default::default())?;
//! let source = "kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }";
//! // SAFETY: the kernel stays inside `x`, because it is launched once for each element.
//! let program = unsafe { Program::build(device, source, "") }?;
//! let x = Array::from_slice(&[1.0f32, 2.0, 3.0])?;
//! program.kernel("scale")?.launch(&queue, [x.len()], &[&x, &2.0f32])?;
//! assert_eq!(x.read(&queue)?, [2.0, 4.0, 6.0]);
//! # Ok::<(), gantry_program::Error>(())
//! ```
//!
//! [`Kernel::launch`] checks the number and the types of the arguments. What a kernel does with its
//! pointers cannot be checked, so building is the one `unsafe` step.
//!
//! A front end that lays out arguments itself uses [`Program::load`] and [`Kernel::command`]. Either
//! way, `printf` is printed, and the autotuner replaces a hot kernel by a faster specialisation.
//! A [`Recording`] holds launches and copies that run many times.

#![warn(missing_docs)]

mod arguments;
mod array;
mod autotuner;
mod background;
mod baseline;
mod generator;
mod kernel;
mod printf;
mod program;
mod recording;
pub mod sanitizer;
mod target;

pub use arguments::{Argument, Local, reserve_local};
pub use array::{Array, Element};
pub use gantry_compiler as compiler;
pub use gantry_core::{
    Device, Error, ErrorKind, Event, Grid, Queue, QueueOptions, Result, devices,
};
pub use kernel::{Kernel, Shape};
pub use printf::LEAST_PRINTF_BUFFER_BYTES;
pub use program::Program;
pub use recording::{Recording, Resources, Step};
pub use target::{image_of, target_of};

/// The first device in the order of `GANTRY_DEVICES`; by default, a GPU if there is one.
pub fn default_device() -> Result<Device> {
    let inventory = devices()?;
    inventory.devices.first().copied().ok_or_else(|| {
        let reasons = inventory
            .unavailable
            .iter()
            .map(|it| format!("; {}: {}", it.plugin, it.reason));
        let message = format!("there is no device{}", String::from_iter(reasons));
        Error::new(ErrorKind::DeviceUnavailable, message)
    })
}
