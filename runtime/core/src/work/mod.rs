//! What a command consists of.

mod copy;
mod grid;
mod launch;

use std::any::Any;

pub use copy::{Extent, Place};
pub(crate) use copy::{Staging, add_plain_copy};
pub use grid::Grid;
pub use launch::{Arguments, Launch};

use crate::device::stream::Stream;
use crate::{Device, Event, Region, Result};

/// One step of a command.
#[derive(Clone)]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost each launch an allocation"
)]
pub enum Operation {
    /// Runs a kernel.
    Launch(Launch),
    /// Copies between places that do not overlap. A copy onto itself does nothing.
    Copy {
        /// Where from.
        source: Place,
        /// Where to.
        destination: Place,
        /// How much.
        extent: Extent,
    },
    /// Repeats a pattern.
    Fill {
        /// Where.
        destination: Place,
        /// How many bytes: a multiple of the pattern's size.
        size: u64,
        /// The bytes to repeat. Their number is a power of two up to 128.
        pattern: Vec<u8>,
    },
    /// Brings a region to the queue's device ahead of its use.
    Migrate {
        /// What to bring.
        region: Region,
        /// Whether its contents are no longer needed.
        discard: bool,
    },
}

/// How a command relates to the others of an out-of-order queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// It waits for every earlier command.
    pub after_earlier: bool,
    /// Every later command waits for it.
    pub before_later: bool,
}

/// What the caller will do with a command's event. It affects only speed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interest {
    /// Nothing, so its end need not be noticed apart from that of later commands.
    Unobserved,
    /// Anything.
    #[default]
    Observed,
    /// Wait for it at once, so the caller is the best thread to perform it.
    Awaited,
}

/// A unit of work with one event. With no operations, it is a marker.
#[derive(Default)]
pub struct Command {
    /// The events that must complete first. If one fails, so does this command.
    pub wait_for: Vec<Event>,
    /// Run in order.
    pub operations: Vec<Operation>,
    /// Ignored by an in-order queue.
    pub order: Order,
    /// What the caller will do with the event.
    pub interest: Interest,
    /// Runs on the host once the operations have succeeded, before the event completes; later
    /// commands do not wait for it. It must not wait for the queue or run the application's code.
    pub epilogue: Option<Box<dyn FnOnce() + Send>>,
    /// Dropped once the device has finished with the command, whatever its outcome.
    pub keep_alive: Option<Box<dyn Any + Send>>,
}

impl Command {
    /// A command of one operation that waits for nothing.
    pub fn of(operation: Operation) -> Self {
        Self {
            operations: vec![operation],
            ..Self::default()
        }
    }
}

impl Operation {
    /// Refuses what cannot work and takes the memory that it needs, so the caller hears of both.
    pub(crate) fn prepare(&mut self, device: Device) -> Result<()> {
        match self {
            Self::Launch(launch) => launch.prepare(device),
            Self::Copy {
                source,
                destination,
                extent,
            } => {
                source.resolve(device, *extent)?;
                destination.resolve(device, *extent).map(drop)
            }
            Self::Fill {
                destination,
                size,
                pattern,
            } => copy::check_fill(device, destination, *size, pattern),
            Self::Migrate { region, .. } => region.address_on(device).map(drop),
        }
    }
}

/// Hands the prepared operations of one command to a plugin.
pub(crate) struct Submission<'a> {
    pub(crate) stream: &'a Stream,
    /// What is put here must outlive the operations.
    pub(crate) staging: &'a mut Staging,
    /// This thread will wait for the operations next.
    pub(crate) is_awaited: bool,
}

impl Submission<'_> {
    pub(crate) fn add_all(&mut self, operations: &[Operation]) -> Result<()> {
        operations.iter().try_for_each(|each| self.add(each))
    }

    fn add(&mut self, operation: &Operation) -> Result<()> {
        let device = self.stream.device();
        match operation {
            Operation::Launch(launch) => launch.submit(self.stream),
            Operation::Copy {
                source,
                destination,
                extent,
            } => self.copy(source, destination, *extent),
            Operation::Fill {
                destination,
                size,
                pattern,
            } => self.fill(destination, *size, pattern),
            Operation::Migrate { region, discard } => {
                if *discard {
                    // Nothing is written, so a new buffer still has to be cleared.
                    region.buffer.before_overwriting(device, 0..0)?;
                    region.buffer.mark_written(device, region.range());
                    return Ok(());
                }
                region.buffer.fetch(device, region.range())
            }
        }
    }
}

fn flag_if(is_set: bool, flag: u64) -> u64 {
    if is_set { flag } else { 0 }
}
