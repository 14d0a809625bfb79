//! Command queues, and their events.
//!
//! A queue feeds one in-order stream of its plugin. A command goes into the stream as soon as its
//! dependencies allow, so an out-of-order queue differs only in letting commands overtake one that
//! is held back.

mod backlog;
mod command;
mod completion;
mod dependency;
mod direct;
mod event;
mod migration;
mod scheduler;
mod users;
mod watcher;

use std::sync::Arc;

use gantry_abi::GANTRY_CAN_START_AT_ONCE;

use crate::{
    Buffer, Device, Error, Extent, Operation, Place, Result, callbacks, check_not_inherited,
    check_usable, memory,
};
pub use command::{Command, Interest, Order};
pub use event::{Event, Status, Times, UserEvent};
use scheduler::Scheduler;
pub use users::Users;

/// Told, on the callback thread, why a command failed. Those that fail with it are not reported,
/// nor is the loss of the device: see [`Device::on_loss`].
pub type FailureListener = dyn Fn(&Error) + Send + Sync;

/// How a queue behaves.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct QueueOptions {
    /// Commands wait only for their own dependencies.
    pub out_of_order: bool,
    /// Events record their [`Times`](crate::Times).
    pub timed: bool,
    /// The compute units that its commands may use, if not all; see [`Device::can_partition`].
    pub compute_units: Option<std::ops::Range<u32>>,
    /// Called for each command that fails after it was accepted.
    pub on_failure: Option<Arc<FailureListener>>,
    /// Where the callbacks that its commands cause are run.
    pub callback_scope: callbacks::Scope,
}

/// A queue of commands for one device. Dropping it does not wait: its commands run on.
///
/// When a command of an in-order queue fails, so does everything behind it, even if enqueued
/// later, until the application has been told by [`Self::finish`], [`Self::wait_for`] or
/// [`Event::wait`].
pub struct Queue(Arc<Scheduler>);

impl Queue {
    /// Creates a queue, starting the device if need be.
    pub fn new(device: Device, options: QueueOptions) -> Result<Self> {
        Scheduler::new(device, options).map(Self)
    }

    /// The device that runs its commands.
    pub fn device(&self) -> Device {
        self.0.device()
    }

    fn check_usable(&self) -> Result<()> {
        check_not_inherited(self.0.callbacks.generation, "the queue").and_then(|()| check_usable())
    }

    /// Adds a command. An error means that it was refused: nothing is queued and no event exists.
    pub fn enqueue(&self, mut command: Command) -> Result<Event> {
        self.check_usable()?;
        self.device().check()?;
        memory::check_reserve()?;
        command.wait_for.iter().try_for_each(Event::check_usable)?;
        for operation in &mut command.operations {
            operation.prepare(self.device())?;
        }
        let counted_in = std::mem::take(&mut command.counted_in);
        let event = self.0.enqueue(command)?;
        counted_in.iter().for_each(|users| users.add(&event));
        Ok(event)
    }

    /// Adds a function of the application's, which runs on a callback thread once `wait_for` and the
    /// queue's order allow. The event, and the commands behind it, wait for it to return.
    pub fn enqueue_host_task(
        &self,
        wait_for: Vec<Event>,
        task: impl FnOnce() + Send + 'static,
    ) -> Result<Event> {
        let marker = |wait_for| {
            self.enqueue(Command {
                wait_for,
                ..Command::default()
            })
        };
        let (reached, returned) = (marker(wait_for)?, UserEvent::new());
        let done = marker(vec![returned.event().clone()])?;
        reached.on_finished(move |outcome| {
            let _ = returned.set(outcome.map(|()| task()));
        });
        Ok(done)
    }

    /// Makes sure that the device starts on everything it has been given.
    pub fn flush(&self) -> Result<()> {
        self.check_usable()?;
        if !self.device().info().can(GANTRY_CAN_START_AT_ONCE) {
            self.0.poll();
        }
        self.device().check()
    }

    /// Waits for every command so far, and returns any failure that the application has not heard of.
    pub fn finish(&self) -> Result<()> {
        self.check_usable()?;
        let unfinished = self.0.unfinished();
        let mut outcome = Ok(());
        for event in &unfinished.events {
            let result = event.await_outcome();
            if event.sequence() >= unfinished.reported_before {
                outcome = outcome.and(result);
            }
        }
        self.conclude(unfinished.newest, outcome)?;
        self.device().check()
    }

    /// The wait of a blocking call: as [`Event::wait`], but it also returns an earlier failure of
    /// this queue that the application has not heard of.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        self.check_usable()?;
        self.conclude(event.sequence(), event.await_outcome())
    }

    fn conclude(&self, sequence: u64, outcome: Result<()>) -> Result<()> {
        let unreported = self.0.take_failure(sequence);
        let outcome = unreported.map_or(outcome, Err);
        let has_failed = outcome.is_err() || self.device().is_lost();
        self.0.callbacks.settle(has_failed);
        outcome
    }

    /// Copies `bytes` into a buffer, and waits.
    pub fn write(&self, buffer: &Buffer, offset: u64, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // A device that hangs may go on with the copy after the wait has failed, so it gets its own.
        let staged = Buffer::with_contents(bytes, None)?;
        self.copy_and_wait(
            Place::host_copy(&staged),
            Place::buffer(buffer, offset),
            staged.size(),
        )
    }

    /// Copies from a buffer into `bytes`, and waits.
    pub fn read(&self, buffer: &Buffer, offset: u64, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: it is read only once the copy has filled it, and nothing else uses it by then.
        unsafe {
            let staged = Buffer::uninitialised(bytes.len() as u64)?;
            self.copy_and_wait(
                Place::buffer(buffer, offset),
                Place::host_copy(&staged),
                staged.size(),
            )?;
            staged
                .host_pointer()
                .copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len());
        }
        Ok(())
    }

    fn copy_and_wait(&self, source: Place, destination: Place, size: u64) -> Result<()> {
        let mut command = Command::of(Operation::Copy {
            source,
            destination,
            extent: Extent::bytes(size),
        });
        command.interest = Interest::Awaited;
        self.wait_for(&self.enqueue(command)?)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if self.0.callbacks.generation.is_current() {
            self.0.close();
        }
    }
}
