//! What a queue is given.

use std::any::Any;

use crate::{Event, Operation, Users};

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
    /// The sets that it joins once it has been accepted.
    pub counted_in: Vec<Users>,
}

impl Command {
    /// A command of one operation that waits for nothing.
    #[inline]
    pub fn of(operation: Operation) -> Self {
        Self {
            operations: vec![operation],
            ..Self::default()
        }
    }
}
