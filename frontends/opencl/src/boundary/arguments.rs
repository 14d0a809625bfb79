//! Checked views of the pointers that an application passes.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::*;

use crate::error::{Result, refuse, require};

/// A parameter of an entry point, made from one, two or three C parameters.
pub(crate) trait Argument {
    type First;
    type Second;
    type Third;

    /// # Safety
    /// The values are what the specification requires for this parameter, and the result does
    /// not outlive the call.
    unsafe fn from_c(name: &'static str, a: Self::First, b: Self::Second, c: Self::Third) -> Self;

    /// The handle whose context hears of errors, when this is the call's first parameter.
    ///
    /// # Safety
    /// As for `from_c`.
    unsafe fn subject(_: Self::First, _: Self::Second, _: Self::Third) -> *mut c_void {
        std::ptr::null_mut()
    }
}

/// Implements [`Argument`] for types that are the same in C and Rust.
macro_rules! passed_as_is {
    ($($type:ty),* $(,)?) => {$(
        impl $crate::boundary::Argument for $type {
            type First = Self;
            type Second = ();
            type Third = ();

            unsafe fn from_c(_: &'static str, value: Self, _: (), _: ()) -> Self {
                value
            }
        }
    )*};
}
pub(super) use passed_as_is;

passed_as_is!(i32, u32, u64, usize, UserPointer);

/// An address that is the application's to interpret: callback data, or memory for a transfer.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct UserPointer(pub *mut c_void);

// SAFETY: this is only an address; whoever dereferences it justifies that.
unsafe impl Send for UserPointer {}
// SAFETY: as for `Send`.
unsafe impl Sync for UserPointer {}

impl UserPointer {
    pub fn from_address(address: usize) -> Self {
        Self(std::ptr::with_exposed_provenance_mut(address))
    }

    pub fn address(self) -> usize {
        self.0.expose_provenance()
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn required(self, name: &str) -> Result<Self> {
        require!(!self.is_null(), CL_INVALID_VALUE, "{name} is NULL");
        Ok(self)
    }
}

/// A pointer to elements whose number another argument, or the specification, gives.
pub(crate) struct Array<T> {
    start: *const T,
    name: &'static str,
}

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.start.is_null()
    }

    /// `count` must be the length that the specification sets for this parameter.
    pub fn optional(&self, count: usize) -> Option<&[T]> {
        // SAFETY: the application vouches for that length, by the promise made to `from_c`.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.start, count) })
    }

    /// As [`Self::optional`], for a parameter that may not be null.
    pub fn required(&self, count: usize) -> Result<&[T]> {
        match self.optional(count) {
            Some(elements) => Ok(elements),
            None => refuse!(CL_INVALID_VALUE, "{} is NULL", self.name),
        }
    }
}

impl Array<usize> {
    /// An origin or a region.
    pub fn triple(&self) -> Result<[usize; 3]> {
        let values = self.required(3)?;
        Ok([values[0], values[1], values[2]])
    }
}

impl Array<*const c_char> {
    /// The `length` bytes that an element points to. `index` must be below the array's length.
    pub fn bytes_at(&self, index: usize, length: usize) -> Result<&[u8]> {
        let start = self.pointer_at(index)?;
        // SAFETY: the application vouches for the length.
        Ok(unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }

    fn pointer_at(&self, index: usize) -> Result<*const c_char> {
        let (start, name) = (self.required(index + 1)?[index], self.name);
        require!(
            !start.is_null(),
            CL_INVALID_VALUE,
            "{name}[{index}] is NULL"
        );
        Ok(start)
    }

    /// `count` strings, each of the length in `lengths`, or terminated where that is absent or 0.
    pub fn strings(&self, count: usize, lengths: Option<&[usize]>) -> Result<Vec<&[u8]>> {
        let mut strings = Vec::with_capacity(count);
        for index in 0..count {
            let start = self.pointer_at(index)?;
            strings.push(match lengths.map_or(0, |lengths| lengths[index]) {
                // SAFETY: a string without a length is terminated.
                0 => unsafe { CStr::from_ptr(start) }.to_bytes(),
                length => self.bytes_at(index, length)?,
            });
        }
        Ok(strings)
    }
}

impl<T> Argument for Array<T> {
    type First = *const T;
    type Second = ();
    type Third = ();

    unsafe fn from_c(name: &'static str, start: *const T, _: (), _: ()) -> Self {
        Self { start, name }
    }
}

/// A count followed by an array.
pub(crate) struct List<T> {
    count: usize,
    array: Array<T>,
}

impl<T> List<T> {
    pub fn name(&self) -> &'static str {
        self.array.name
    }

    /// The elements. An empty list must be a zero count with a null pointer.
    pub fn get(&self) -> Result<&[T]> {
        let (name, count) = (self.name(), self.count);
        match self.array.optional(count) {
            None if count == 0 => Ok(&[]),
            None => refuse!(CL_INVALID_VALUE, "{name} is NULL but its count is {count}"),
            Some([]) => refuse!(CL_INVALID_VALUE, "{name} is not NULL but its count is 0"),
            Some(elements) => Ok(elements),
        }
    }

    pub fn required(&self) -> Result<&[T]> {
        let elements = self.get()?;
        let name = self.name();
        require!(!elements.is_empty(), CL_INVALID_VALUE, "{name} is empty");
        Ok(elements)
    }
}

impl<T> Argument for List<T> {
    type First = cl_uint;
    type Second = *const T;
    type Third = ();

    unsafe fn from_c(name: &'static str, count: cl_uint, start: *const T, _: ()) -> Self {
        let array = Array { start, name };
        let count = count as usize;
        Self { count, array }
    }
}

/// A size in bytes followed by a pointer, which may be null whatever the size.
pub(crate) struct SizedBytes {
    pub size: usize,
    array: Array<u8>,
}

impl SizedBytes {
    pub fn is_null(&self) -> bool {
        self.array.is_null()
    }

    /// Check `size` first: a wrong one says nothing about the memory.
    pub fn get(&self) -> Option<&[u8]> {
        self.array.optional(self.size)
    }

    /// The value as machine words.
    pub fn words(&self) -> Option<Vec<usize>> {
        let (words, _) = self.get()?.as_chunks();
        Some(words.iter().copied().map(usize::from_ne_bytes).collect())
    }

    /// The value as one machine word, if it has that size.
    pub fn word(&self) -> Option<usize> {
        if self.size != size_of::<usize>() {
            return None;
        }
        Some(usize::from_ne_bytes(self.get()?.try_into().ok()?))
    }
}

impl Argument for SizedBytes {
    type First = usize;
    type Second = *const u8;
    type Third = ();

    unsafe fn from_c(name: &'static str, size: usize, start: *const u8, _: ()) -> Self {
        let array = Array { start, name };
        Self { size, array }
    }
}

/// A terminated string.
pub(crate) struct Text(Array<c_char>);

impl Text {
    pub fn optional(&self) -> Option<&[u8]> {
        // SAFETY: the string is terminated, by the promise made to `from_c`.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0.start) }.to_bytes())
    }

    pub fn required(&self) -> Result<&[u8]> {
        match self.optional() {
            Some(text) => Ok(text),
            None => refuse!(CL_INVALID_VALUE, "{} is NULL", self.0.name),
        }
    }
}

impl Argument for Text {
    type First = *const c_char;
    type Second = ();
    type Third = ();

    unsafe fn from_c(name: &'static str, start: *const c_char, _: (), _: ()) -> Self {
        Self(Array { start, name })
    }
}
