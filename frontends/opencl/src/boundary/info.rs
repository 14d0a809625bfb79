//! The two-call protocol of the `clGet*Info` functions.

use std::ffi::c_void;

use opencl_sys::*;

use super::{Argument, Kind, Out, Ref, queries};
use crate::error::{Result, require};

/// Proof that a query was answered, so that a forgotten answer does not compile.
pub(crate) struct Answered(());

/// A C type with no padding, whose bytes can be copied out.
pub(crate) trait Plain: Copy {}

impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for *mut c_void {}
impl Plain for cl_name_version {}
impl Plain for cl_image_format {}

/// `param_value_size`, `param_value` and `param_value_size_ret`.
pub(crate) struct Info {
    capacity: usize,
    target: *mut u8,
    size: Out<usize>,
}

impl Info {
    pub fn value<T: Plain>(self, value: T) -> Result<Answered> {
        self.array(&[value])
    }

    pub fn boolean(self, value: bool) -> Result<Answered> {
        self.value::<cl_bool>(value.into())
    }

    pub fn handle(self, handle: *mut c_void) -> Result<Answered> {
        self.value(handle)
    }

    pub fn handles<T: Kind>(self, objects: &[Ref<T>]) -> Result<Answered> {
        self.array(
            &objects
                .iter()
                .map(|object| object.handle())
                .collect::<Vec<_>>(),
        )
    }

    pub fn null_handle(self) -> Result<Answered> {
        self.handle(std::ptr::null_mut())
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Result<Answered> {
        self.array(&[text.as_ref(), &[0]].concat())
    }

    pub fn array<T: Plain>(self, values: &[T]) -> Result<Answered> {
        let size = size_of_val(values);
        if self.reserve(size)? {
            // SAFETY: `reserve` found room for `size` bytes.
            unsafe { self.target.copy_from(values.as_ptr().cast(), size) };
        }
        Ok(Answered(()))
    }

    /// Copies each blob to where the application's array of pointers says, skipping nulls.
    pub fn blobs(self, blobs: &[impl AsRef<[u8]>]) -> Result<Answered> {
        if self.reserve(blobs.len() * size_of::<*mut u8>())? {
            for (index, blob) in blobs.iter().map(AsRef::as_ref).enumerate() {
                // SAFETY: the array has a pointer for each blob, to as many bytes as the
                // matching size query reported.
                unsafe {
                    let target = self.target.cast::<*mut u8>().add(index).read_unaligned();
                    if !target.is_null() {
                        target.copy_from(blob.as_ptr(), blob.len());
                    }
                }
            }
        }
        Ok(Answered(()))
    }

    /// The room that the application gave, if it wants the value.
    pub fn capacity(&self) -> Option<usize> {
        (!self.target.is_null()).then_some(self.capacity)
    }

    pub fn unknown(self, name: cl_uint) -> Result<Answered> {
        Err(queries::unanswered(name))
    }

    /// Reports the size, and says whether the value is wanted too.
    fn reserve(&self, size: usize) -> Result<bool> {
        let capacity = self.capacity();
        require!(
            capacity.is_none_or(|capacity| capacity >= size),
            CL_INVALID_VALUE,
            "param_value_size is {}, but the answer takes {size} bytes",
            self.capacity
        );
        self.size.set(size);
        Ok(capacity.is_some())
    }
}

impl Argument for Info {
    type First = usize;
    type Second = *mut u8;
    type Third = *mut usize;

    unsafe fn from_c(
        name: &'static str,
        capacity: usize,
        target: *mut u8,
        size: *mut usize,
    ) -> Self {
        // SAFETY: the caller's promise.
        let size = unsafe { Out::from_c(name, size, (), ()) };
        Self {
            capacity,
            target,
            size,
        }
    }
}
