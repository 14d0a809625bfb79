//! The side of a transfer that lies in a memory object, shared by buffers, images and maps.

use gantry_core::Place;
use opencl_sys::*;

use crate::boundary::{Object, UserPointer};
use crate::error::{Result, require};
use crate::objects::{Enqueue, HostAccess, Memory};
use crate::rectangle::Rectangle;
use crate::sanitizer;

/// A checked rectangle of a memory object.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub memory: &'a Object<Memory>,
    pub rectangle: Rectangle,
}

impl<'a> Part<'a> {
    pub fn range(
        memory: &'a Object<Memory>,
        name: &str,
        offset: usize,
        size: usize,
    ) -> Result<Self> {
        memory.check_range(name, offset, size)?;
        Ok(Self {
            memory,
            rectangle: Rectangle::bytes(offset, size),
        })
    }

    pub fn new(memory: &'a Object<Memory>, name: &str, rectangle: Rectangle) -> Result<Self> {
        memory.check_rectangle(name, &rectangle)?;
        Ok(Self { memory, rectangle })
    }

    /// For an operation that reads it.
    pub fn source(&self) -> Place {
        sanitizer::memory::check_transfer(self.memory, &self.rectangle, false);
        self.memory.place(&self.rectangle)
    }

    /// For an operation that writes it.
    pub fn destination(&self) -> Place {
        sanitizer::memory::check_transfer(self.memory, &self.rectangle, true);
        self.memory.place(&self.rectangle)
    }

    /// A copy between this part and `host`, a rectangle of the application's memory at `ptr`.
    pub fn exchange(
        self,
        command_type: cl_command_type,
        access: HostAccess,
        ptr: UserPointer,
        host: Rectangle,
    ) -> Result<Enqueue> {
        let start = ptr
            .required("ptr")?
            .0
            .cast::<u8>()
            .wrapping_add(host.offset);
        self.memory.flags.require_host(access)?;
        // SAFETY: the application keeps this memory valid until the command has ended.
        let theirs = host.give_pitches(unsafe { Place::host(start) });
        let operation = match access {
            HostAccess::Read => host.extent.copy(self.source(), theirs),
            HostAccess::Write => host.extent.copy(theirs, self.destination()),
        };
        Ok(Enqueue::new(command_type, [operation]).keeping(self.memory.share()))
    }

    /// A copy to a part of the same extent.
    pub fn copy_to(self, target: Part, command_type: cl_command_type) -> Result<Enqueue> {
        require!(
            !self
                .memory
                .overlaps(&self.rectangle, target.memory, &target.rectangle),
            CL_MEM_COPY_OVERLAP,
            "the source, in bytes {:?}, and the destination, in bytes {:?}, overlap",
            self.rectangle.span(),
            target.rectangle.span()
        );
        let operation = self
            .rectangle
            .extent
            .copy(self.source(), target.destination());
        Ok(Enqueue::new(command_type, [operation])
            .keeping([self.memory.share(), target.memory.share()]))
    }
}
