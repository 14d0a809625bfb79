//! The pointers through which an application receives results.

use opencl_sys::*;

use super::Argument;
use crate::error::{Result, require};

/// A result that the application may or may not want.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) {
        // SAFETY: every such parameter has room for one value.
        unsafe { self.set_element(0, value) };
    }

    /// # Safety
    /// `index` is below the length that the specification sets for this parameter.
    pub unsafe fn set_element(&self, index: usize, value: T) {
        if self.is_wanted() {
            // SAFETY: the application vouches for that length, by the promise made to `from_c`.
            unsafe { self.0.add(index).write_unaligned(value) }
        }
    }
}

impl<T> Argument for Out<T> {
    type First = *mut T;
    type Second = ();
    type Third = ();

    unsafe fn from_c(_: &'static str, target: *mut T, _: (), _: ()) -> Self {
        Self(target)
    }
}

/// Room for some results, and a place for the number available.
pub(crate) struct Listing<T> {
    name: &'static str,
    capacity: usize,
    entries: Out<T>,
    count: Out<cl_uint>,
}

impl<T> Listing<T> {
    pub fn wants_entries(&self) -> bool {
        self.entries.is_wanted()
    }

    /// Refuses an array with room for fewer than `needed` entries.
    pub fn require_room(&self, needed: usize) -> Result<()> {
        let Self { name, capacity, .. } = *self;
        require!(
            !self.wants_entries() || capacity >= needed,
            CL_INVALID_VALUE,
            "{name} has room for {capacity} entries, and at least {needed} are needed"
        );
        Ok(())
    }

    pub fn require_some_output(&self) -> Result<()> {
        require!(
            self.wants_entries() || self.count.is_wanted(),
            CL_INVALID_VALUE,
            "{} and the pointer for their number are both NULL",
            self.name
        );
        Ok(())
    }

    /// Stores the count, and as many entries as fit. The others are never produced.
    pub fn fill(&self, entries: impl ExactSizeIterator<Item = T>) {
        self.count.set(entries.len() as cl_uint);
        if self.wants_entries() {
            for (index, entry) in entries.take(self.capacity).enumerate() {
                // SAFETY: the index is below the capacity, which came with the array.
                unsafe { self.entries.set_element(index, entry) };
            }
        }
    }
}

impl<T> Argument for Listing<T> {
    type First = cl_uint;
    type Second = *mut T;
    type Third = *mut cl_uint;

    unsafe fn from_c(
        name: &'static str,
        room: cl_uint,
        start: *mut T,
        count: *mut cl_uint,
    ) -> Self {
        Self {
            name,
            capacity: room as usize,
            entries: Out(start),
            count: Out(count),
        }
    }
}
