//! Command queues, and the steps that every enqueue shares.

use std::sync::Arc;

use gantry_core::{Command, Interest, Operation, QueueOptions};
use gantry_program::{Resources, Step};
use opencl_sys::*;

use super::{Context, Device, Event, Events, Memory};
use crate::boundary::{Handle, Object, Ref};
use crate::error::{Result, require};

pub(crate) struct Queue {
    pub core: gantry_core::Queue,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    pub flags: cl_command_queue_properties,
    pub properties: Vec<u64>,
}

impl Queue {
    pub const SUPPORTED_FLAGS: cl_command_queue_properties =
        CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

    pub fn create(
        context: &Object<Context>,
        device: &Object<Device>,
        flags: cl_command_queue_properties,
        properties: Vec<u64>,
    ) -> Result<Ref<Self>> {
        let mut options = QueueOptions::default();
        options.out_of_order = flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        options.timed = flags & CL_QUEUE_PROFILING_ENABLE != 0;
        options.on_failure = Some(Arc::new(context.teller()));
        options.callback_scope = context.callback_scope.clone();
        options.compute_units = device.parent().map(|_| device.compute_units.clone());
        Ok(Object::new(Self {
            core: gantry_core::Queue::new(device.core, options)?,
            context: context.share(),
            device: device.share(),
            flags,
            properties,
        }))
    }

    /// Checks that an argument is a memory object of this queue's context.
    pub fn memory<'a>(&self, handle: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let memory = handle.get()?;
        self.context.require_same(&memory.context, handle.name())?;
        Ok(memory)
    }

    /// As [`Self::memory`], for an argument that may not be an image.
    pub fn buffer<'a>(&self, handle: &'a Handle<Memory>) -> Result<&'a Object<Memory>> {
        let memory = self.memory(handle)?;
        let name = handle.name();
        require!(
            memory.image.is_none(),
            CL_INVALID_MEM_OBJECT,
            "{name} is an image, not a buffer"
        );
        Ok(memory)
    }
}

/// A command on its way into a queue.
pub(crate) struct Enqueue {
    command_type: cl_command_type,
    command: Command,
    is_blocking: bool,
}

impl Enqueue {
    /// With no operation, the command only takes its place in the order.
    pub fn new(
        command_type: cl_command_type,
        operations: impl IntoIterator<Item = Operation>,
    ) -> Self {
        let command = Command {
            operations: operations.into_iter().collect(),
            ..Command::default()
        };
        Self::of(command_type, command)
    }

    pub fn of(command_type: cl_command_type, command: Command) -> Self {
        Self {
            command_type,
            command,
            is_blocking: false,
        }
    }

    /// Keeps objects alive, and so holds back their destructor callbacks, until the command ends.
    pub fn keeping(mut self, objects: impl Send + 'static) -> Self {
        self.command.keep_alive = Some(Box::new(objects));
        self
    }

    pub fn blocking(mut self, is_blocking: cl_bool) -> Self {
        self.is_blocking = is_blocking != CL_FALSE;
        self
    }

    /// A copy or a fill, for a command buffer in place of a queue.
    pub fn into_step(self) -> Step {
        let resources = Resources {
            keep_alive: self.command.keep_alive,
            counted_in: self.command.counted_in,
        };
        Step::operations(self.command.operations, resources)
    }

    pub fn submit(self, queue: &Object<Queue>, events: &Events) -> Result<()> {
        self.submit_noting(queue, events, |_| {})
    }

    /// As [`Self::submit`], and shows `note` the command's event before the application has it.
    pub fn submit_noting(
        mut self,
        queue: &Object<Queue>,
        events: &Events,
        note: impl FnOnce(&gantry_core::Event),
    ) -> Result<()> {
        let given = events.wait_list(&queue.context)?;
        let own = std::mem::replace(&mut self.command.wait_for, given);
        self.command.wait_for.extend(own);
        self.command.interest = if self.is_blocking {
            Interest::Awaited
        } else if events.wants_event() {
            Interest::Observed
        } else {
            Interest::Unobserved
        };
        // Another thread may release the queue while this one waits.
        let waiting_on = self.is_blocking.then(|| queue.share());
        let event = queue.core.enqueue(self.command)?;
        note(&event);
        if let Some(queue) = &waiting_on {
            queue.core.wait_for(&event)?;
        }
        events.give(queue, event, self.command_type);
        Ok(())
    }
}

impl Object<Queue> {
    pub fn event_for(
        &self,
        event: gantry_core::Event,
        command_type: cl_command_type,
    ) -> Ref<Event> {
        let queue = self.share();
        Object::new(Event::Command {
            event,
            queue,
            command_type,
        })
    }
}
