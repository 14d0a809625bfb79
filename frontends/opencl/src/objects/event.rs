//! Events, and the wait lists of commands.

use std::ffi::c_void;

use gantry_core::{Status, UserEvent};
use opencl_sys::*;

use super::{Context, Queue};
use crate::boundary::{Argument, Handles, Object, Out, Ref};
use crate::error::{Error, Result, code_of};

pub(crate) enum Event {
    Command {
        event: gantry_core::Event,
        queue: Ref<Queue>,
        command_type: cl_command_type,
    },
    User {
        event: UserEvent,
        context: Ref<Context>,
    },
}

impl Event {
    pub fn core(&self) -> &gantry_core::Event {
        match self {
            Self::Command { event, .. } => event,
            Self::User { event, .. } => event.event(),
        }
    }

    pub fn context(&self) -> &Object<Context> {
        match self {
            Self::Command { queue, .. } => &queue.context,
            Self::User { context, .. } => context,
        }
    }

    /// A device does not say when a command starts, so none is ever seen as `CL_RUNNING`.
    pub fn status(&self) -> cl_int {
        match self.core().status() {
            Status::Queued if matches!(self, Self::Command { .. }) => CL_QUEUED,
            Status::Queued | Status::Submitted => CL_SUBMITTED,
            Status::Complete => CL_COMPLETE,
            Status::Failed(error) => code_of(&error),
        }
    }
}

/// The last three parameters of an enqueue: the wait list, and the place for the new event.
pub(crate) struct Events {
    wait_list: Handles<Event>,
    result: Out<cl_event>,
}

impl Events {
    pub fn waits_for_nothing(&self) -> bool {
        self.wait_list.is_empty()
    }

    pub fn wants_event(&self) -> bool {
        self.result.is_wanted()
    }

    /// Hands the application a command's event, if it wants that.
    pub fn give(
        &self,
        queue: &Object<Queue>,
        event: gantry_core::Event,
        command_type: cl_command_type,
    ) {
        if self.wants_event() {
            self.result
                .set(queue.event_for(event, command_type).into_handle());
        }
    }

    pub fn wait_list(&self, context: &Object<Context>) -> Result<Vec<gantry_core::Event>> {
        let invalid = |error: Error| error.with_code(CL_INVALID_EVENT_WAIT_LIST);
        let events = self.wait_list.iter().map_err(invalid)?;
        let mut list = Vec::with_capacity(events.len());
        for event in events {
            let event = event.map_err(invalid)?;
            context.require_same(event.context(), "an event in event_wait_list")?;
            list.push(event.core().clone());
        }
        Ok(list)
    }
}

impl Argument for Events {
    type First = cl_uint;
    type Second = *const *mut c_void;
    type Third = *mut cl_event;

    unsafe fn from_c(
        _: &'static str,
        count: cl_uint,
        list: Self::Second,
        result: Self::Third,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            Self {
                wait_list: Handles::from_c("event_wait_list", count, list, ()),
                result: Out::from_c("event", result, (), ()),
            }
        }
    }
}
