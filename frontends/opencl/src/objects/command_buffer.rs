//! Command buffers, and the handles of their launches.
//!
//! Commands run in the order of their recording. A sync point names only an earlier command, so that
//! order meets every wait list and barrier.

use std::sync::{Mutex, Weak};

use gantry_program::{Recording, Resources, Step};
use opencl_sys::*;

use super::{Kernel, Queue};
use crate::boundary::{Object, Ref};
use crate::error::{Result, error, require};
use crate::lock;

pub(crate) struct CommandBuffer {
    pub recording: Recording,
    pub queue: Ref<Queue>,
    pub properties: Vec<u64>,
    pub flags: cl_command_buffer_flags_khr,
    pub asserts: cl_mutable_dispatch_asserts_khr,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_finalized: bool,
    /// Commands are numbered from 1, and a number is its command's sync point.
    commands: cl_sync_point_khr,
    /// The launches that still lack an argument.
    incomplete: usize,
    /// They live as long as the command buffer does.
    handles: Vec<Ref<MutableCommand>>,
}

/// A recorded launch whose handle the application has.
pub(crate) struct MutableCommand {
    pub command_buffer: Weak<Object<CommandBuffer>>,
    /// Its step in the recording.
    pub index: usize,
    /// The application's kernel, whose later changes do not reach the launch.
    pub kernel: Ref<Kernel>,
    pub properties: Vec<u64>,
    pub updatable: cl_mutable_dispatch_fields_khr,
    pub dispatch: Mutex<Dispatch>,
}

/// What an update may change in a launch. The three lists have one length.
#[derive(Clone)]
pub(crate) struct Dispatch {
    /// A copy of the application's kernel, which holds the launch's arguments.
    pub kernel: Ref<Kernel>,
    pub offset: Vec<usize>,
    pub global_size: Vec<usize>,
    pub local_size: Option<Vec<usize>>,
}

impl CommandBuffer {
    pub fn new(
        queue: &Object<Queue>,
        properties: Vec<u64>,
        flags: cl_command_buffer_flags_khr,
        asserts: cl_mutable_dispatch_asserts_khr,
    ) -> Ref<Self> {
        Object::new(Self {
            recording: Recording::new(queue.device.core),
            queue: queue.share(),
            properties,
            flags,
            asserts,
            state: Mutex::default(),
        })
    }

    pub fn is_mutable(&self) -> bool {
        self.flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0
    }

    pub fn state(&self) -> cl_command_buffer_state_khr {
        let state = lock(&self.state);
        match (state.is_finalized, state.incomplete) {
            (false, _) => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
            (true, 0) => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            (true, _) => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
        }
    }

    pub fn require_recording(&self) -> Result<()> {
        lock(&self.state).require_recording()
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.require_recording()?;
        state.is_finalized = true;
        Ok(())
    }

    pub fn has_sync_point(&self, point: cl_sync_point_khr) -> bool {
        (1..=lock(&self.state).commands).contains(&point)
    }

    /// Adds a command, and returns its sync point and its index in the recording. A launch that lacks
    /// an argument has no step yet.
    pub fn append(&self, step: Option<Step>) -> Result<(cl_sync_point_khr, usize)> {
        let mut state = lock(&self.state);
        state.require_recording()?;
        let limit = cl_sync_point_khr::MAX;
        state.commands = (state.commands.checked_add(1)).ok_or_else(|| {
            error!(
                CL_OUT_OF_RESOURCES,
                "command_buffer holds {limit} commands already"
            )
        })?;
        state.incomplete += usize::from(step.is_none());
        let step = step.unwrap_or_else(|| Step::operations(Vec::new(), Resources::default()));
        Ok((state.commands, self.recording.push(step)))
    }

    pub fn keep(&self, handle: Ref<MutableCommand>) {
        lock(&self.state).handles.push(handle);
    }

    /// Gives launches their new settings, each with its step if it has all its arguments.
    pub fn update(&self, updates: Vec<(&MutableCommand, Dispatch, Option<Step>)>) {
        let (mut steps, mut completed) = (Vec::new(), 0);
        for (command, dispatch, step) in updates {
            let old = std::mem::replace(&mut *lock(&command.dispatch), dispatch);
            completed += usize::from(step.is_some() && !old.kernel.has_all_arguments());
            steps.extend(step.map(|step| (command.index, step)));
        }
        self.recording.replace(steps);
        lock(&self.state).incomplete -= completed;
    }
}

impl State {
    fn require_recording(&self) -> Result<()> {
        require!(
            !self.is_finalized,
            CL_INVALID_OPERATION,
            "command_buffer has been finalized"
        );
        Ok(())
    }
}
