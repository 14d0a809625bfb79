//! Checked views of the pointers that an application passes.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::*;

use crate::error::{Error, Result, error, refuse, require};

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

/// A pointer to one value.
pub(crate) struct In<T>(Array<T>);

/// An origin or a region.
pub(crate) type Triple = In<[usize; 3]>;

impl<T: Copy> In<T> {
    pub fn optional(&self) -> Option<T> {
        // SAFETY: there is one value, by the promise made to `from_c`.
        (!self.0.is_null()).then(|| unsafe { self.0.start.read_unaligned() })
    }

    pub fn required(&self) -> Result<T> {
        self.optional().ok_or_else(|| self.0.missing())
    }
}

impl<T> Argument for In<T> {
    type First = *const T;
    type Second = ();
    type Third = ();

    unsafe fn from_c(name: &'static str, start: *const T, _: (), _: ()) -> Self {
        Self(Array { start, name })
    }
}

/// A pointer to elements whose number is given elsewhere in the call.
#[derive(Clone, Copy)]
pub(crate) struct Array<T> {
    start: *const T,
    name: &'static str,
}

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.start.is_null()
    }

    /// # Safety
    /// `count` is at most the length that the specification sets for this parameter.
    pub unsafe fn optional(&self, count: usize) -> Option<&[T]> {
        // SAFETY: the application vouches for that length, by the promise made to `from_c`.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.start, count) })
    }

    /// For a parameter that may not be null.
    ///
    /// # Safety
    /// As for [`Self::optional`].
    pub unsafe fn required(&self, count: usize) -> Result<&[T]> {
        // SAFETY: the caller's promise.
        unsafe { self.optional(count) }.ok_or_else(|| self.missing())
    }

    fn missing(&self) -> Error {
        error!(CL_INVALID_VALUE, "{} is NULL", self.name)
    }
}

impl Array<*const c_char> {
    /// The bytes that an element points to.
    ///
    /// # Safety
    /// `index` is below the array's length, and `length` is what the application gave for it.
    pub unsafe fn bytes_at(&self, index: usize, length: usize) -> Result<&[u8]> {
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(self.pointer_at(index)?.cast(), length) })
    }

    /// # Safety
    /// `index` is below the array's length.
    unsafe fn pointer_at(&self, index: usize) -> Result<*const c_char> {
        // SAFETY: the caller's promise.
        let (start, name) = (unsafe { self.required(index + 1) }?[index], self.name);
        require!(
            !start.is_null(),
            CL_INVALID_VALUE,
            "{name}[{index}] is NULL"
        );
        Ok(start)
    }

    /// `count` strings, each of the length in `lengths`, or terminated where that is absent or 0.
    ///
    /// # Safety
    /// `count` and `lengths` are what the application gave for this parameter.
    pub unsafe fn strings(&self, count: usize, lengths: Option<&[usize]>) -> Result<Vec<&[u8]>> {
        let string = |index| match lengths.map_or(0, |lengths| lengths[index]) {
            // SAFETY: the caller's promise, and a string without a length is terminated.
            0 => Ok(unsafe { CStr::from_ptr(self.pointer_at(index)?) }.to_bytes()),
            // SAFETY: the caller's promise.
            length => unsafe { self.bytes_at(index, length) },
        };
        (0..count).map(string).collect()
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
        // SAFETY: the count came with the array.
        match unsafe { self.array.optional(count) } {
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
#[derive(Clone, Copy)]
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
        // SAFETY: the size came with the pointer.
        unsafe { self.array.optional(self.size) }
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

/// A pointer followed by a size in bytes.
pub(crate) struct Bytes(SizedBytes);

impl Bytes {
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Check `size` first: a wrong one says nothing about the memory.
    pub fn required(&self) -> Result<&[u8]> {
        self.0.get().ok_or_else(|| self.0.array.missing())
    }
}

impl Argument for Bytes {
    type First = *const u8;
    type Second = usize;
    type Third = ();

    unsafe fn from_c(name: &'static str, start: *const u8, size: usize, _: ()) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { SizedBytes::from_c(name, size, start, ()) })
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
        self.optional().ok_or_else(|| self.0.missing())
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
