//! Operations: what a command consists of, and how each is handed to a plugin.

mod copy;
mod graph;
mod grid;
mod launch;
mod mapping;
mod place;

pub(crate) use copy::Staging;
pub use graph::{Graph, GraphCache};
pub use grid::Grid;
pub use launch::{Arguments, Binding, Launch, TimeListener};
pub use place::{Extent, Place};

use std::sync::Arc;

use gantry_os::with_default_float_mode;

use crate::device::Suspects;
use crate::device::stream::Stream;
use crate::memory::migration::Need;
use crate::{Buffer, Device, Error, ErrorKind, Region, Result};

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
    /// Runs kernels that were prepared beforehand.
    Graph(Graph),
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
    /// An operation that can be made only once the command's dependencies have been met.
    Deferred(Arc<MakeOperation>),
}

/// Called by whichever thread submits the command. It must not wait for the queue.
pub type MakeOperation = dyn Fn() -> Result<Operation> + Send + Sync;

impl Operation {
    /// Refuses what cannot work and takes the memory that it needs, so the caller hears of both.
    pub(crate) fn prepare(&mut self, device: Device) -> Result<()> {
        match self {
            Self::Launch(launch) => launch.prepare(device),
            Self::Graph(graph) => graph.check(device),
            Self::Copy {
                source,
                destination,
                extent,
            } => {
                source.prepare(device, *extent, destination.in_buffer())?;
                destination.prepare(device, *extent, source.in_buffer())
            }
            Self::Fill {
                destination,
                size,
                pattern,
            } => {
                copy::check_pattern(*size, pattern)?;
                destination.prepare(device, Extent::bytes(*size), None)
            }
            Self::Migrate { region, .. } => region.address_on(device).map(drop),
            Self::Deferred(_) => Ok(()),
        }
    }

    /// Makes and prepares the operation, if it was deferred.
    pub(crate) fn resolve(&mut self, device: Device) -> Result<()> {
        if let Self::Deferred(make) = self {
            *self = with_default_float_mode(|| make())?;
            self.prepare(device)?;
        }
        Ok(())
    }

    pub(crate) fn name_kernels(&self, suspects: &mut Suspects) {
        let launches = match self {
            Self::Launch(launch) => std::slice::from_ref(launch),
            Self::Graph(graph) => graph.launch_list(),
            _ => &[],
        };
        (launches.iter()).for_each(|launch| suspects.add(launch.kernel.name()));
    }

    /// Shows `visit` each buffer that a prepared operation uses, and what it needs of that.
    pub(crate) fn for_each_need(&self, mut visit: impl FnMut(&Buffer, Need)) {
        let needs = match self {
            Self::Launch(launch) => return launch.for_each_need(visit),
            Self::Graph(graph) => return graph.for_each_need(visit),
            Self::Copy {
                source,
                destination,
                extent,
            } => [source.need(*extent, true), destination.need(*extent, false)],
            Self::Fill {
                destination, size, ..
            } => [destination.need(Extent::bytes(*size), false), None],
            Self::Migrate { region, discard } => {
                let (range, is_read) = (region.range(), !discard);
                [Some((&region.buffer, Need { range, is_read })), None]
            }
            Self::Deferred(_) => return,
        };
        for (buffer, need) in needs.into_iter().flatten() {
            visit(buffer, need);
        }
    }
}

/// The timeline value and the listener of each launch that has an `on_timed`.
pub(crate) type TimedLaunches = Vec<(u64, Arc<TimeListener>)>;

/// Hands the prepared operations of one command to a plugin, once their buffers have been migrated.
pub(crate) struct Submission<'a> {
    pub(crate) stream: &'a Stream,
    /// What is put here must outlive the operations.
    pub(crate) staging: &'a mut Staging,
    pub(crate) timed: &'a mut TimedLaunches,
    /// This thread will wait for the operations next.
    pub(crate) is_awaited: bool,
    /// The command needs nothing from what is unfinished in the stream.
    pub(crate) is_independent: bool,
}

impl Submission<'_> {
    pub(crate) fn add_all(&mut self, operations: &[Operation]) -> Result<()> {
        operations.iter().try_for_each(|each| self.add(each))
    }

    fn add(&mut self, operation: &Operation) -> Result<()> {
        let device = self.stream.device();
        match operation {
            Operation::Launch(launch) => {
                launch.submit(self.stream, self.is_independent)?;
                if let Some(listener) = launch.on_timed.as_ref().filter(|_| !launch.is_empty()) {
                    let operation = self.stream.submitted();
                    self.timed.push((operation, Arc::clone(listener)));
                }
                Ok(())
            }
            Operation::Graph(graph) => graph.submit(self.stream),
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
                    region.buffer.mark_written(device, region.range());
                }
                Ok(())
            }
            Operation::Deferred(_) => {
                let message = "only a queue takes a deferred operation, and that makes no other";
                Err(Error::new(ErrorKind::InvalidArgument, message))
            }
        }
    }
}

fn flag_if(is_set: bool, flag: u64) -> u64 {
    if is_set { flag } else { 0 }
}
