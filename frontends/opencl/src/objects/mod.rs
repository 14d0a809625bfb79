//! The state behind each kind of handle.

mod command_buffer;
mod context;
mod destructors;
mod device;
mod device_address;
mod event;
mod indirect;
mod kernel;
mod memory;
mod memory_flags;
mod program;
mod queue;
mod sampler;
mod shared_memory;
mod unified_memory;

pub(crate) use command_buffer::{CommandBuffer, Dispatch, MutableCommand};
pub(crate) use context::{Context, Listener};
pub(crate) use destructors::Destructors;
pub(crate) use device::{Device, Platform};
pub(crate) use event::{Event, Events};
pub(crate) use indirect::Indirect;
pub(crate) use kernel::{Binding, Kernel, Variant};
pub(crate) use memory::{Image, MAX_ZEROED_BYTES, Mapping, Memory, Storage};
pub(crate) use memory_flags::{HostAccess, MemoryFlags};
pub(crate) use program::{Build, Origin, Program};
pub(crate) use queue::{Enqueue, Queue};
pub(crate) use sampler::Sampler;
pub(crate) use shared_memory::SharedPointer;
pub(crate) use unified_memory::{Ownership, Unified};

use opencl_sys::*;

use crate::boundary::{Kind, Tag};

macro_rules! kinds {
    ($($type:ident, $noun:literal, $invalid:ident;)*) => {$(
        impl Kind for $type {
            const TAG: Tag = Tag::$type;
            const NOUN: &'static str = $noun;
            const INVALID: cl_int = $invalid;
        }
    )*};
}

kinds! {
    Platform, "platform", CL_INVALID_PLATFORM;
    Device, "device", CL_INVALID_DEVICE;
    Context, "context", CL_INVALID_CONTEXT;
    Queue, "command queue", CL_INVALID_COMMAND_QUEUE;
    Memory, "memory object", CL_INVALID_MEM_OBJECT;
    Sampler, "sampler", CL_INVALID_SAMPLER;
    Program, "program", CL_INVALID_PROGRAM;
    Kernel, "kernel", CL_INVALID_KERNEL;
    Event, "event", CL_INVALID_EVENT;
    CommandBuffer, "command buffer", CL_INVALID_COMMAND_BUFFER_KHR;
    MutableCommand, "mutable command", CL_INVALID_MUTABLE_COMMAND_KHR;
}
