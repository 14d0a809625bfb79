//! Typed buffers.

use std::marker::PhantomData;

use bytemuck::Pod;
use gantry_core::Buffer;

use crate::{Error, ErrorKind, Queue, Result};

/// A type that kernels can be given. Implement it for a `#[repr(C)]` struct of your own, which is
/// then checked against a parameter by its size alone.
pub trait Element: Pod {
    /// Its name in OpenCL C. For a vector, that is the name of one component.
    const SCALAR: Option<&'static str> = None;
}

macro_rules! scalars {
    ($($type:ty = $name:literal),*) => {$(
        impl Element for $type {
            const SCALAR: Option<&'static str> = Some($name);
        }
    )*};
}

scalars!(
    i8 = "char",
    i16 = "short",
    i32 = "int",
    i64 = "long",
    f32 = "float"
);
scalars!(
    u8 = "uchar",
    u16 = "ushort",
    u32 = "uint",
    u64 = "ulong",
    f64 = "double"
);

/// A vector: `[f32; 4]` is a `float4`, and also a `float3`, which has the same size.
impl<T: Element, const LENGTH: usize> Element for [T; LENGTH] {
    const SCALAR: Option<&'static str> = T::SCALAR;
}

/// Elements that any device can use. Clones refer to the same ones.
///
/// The host sees them only through copies, so it never holds a reference to memory that a kernel
/// may be changing.
#[derive(Clone)]
pub struct Array<T> {
    buffer: Buffer,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Element> Array<T> {
    /// An array of zeros.
    pub fn zeroed(length: usize) -> Result<Self> {
        let size = (length as u64).saturating_mul(size_of::<T>() as u64);
        // A buffer cannot be empty.
        Ok(Self::over(Buffer::new(size.max(1))?, length))
    }

    /// An array that starts as a copy of `values`.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        match bytemuck::cast_slice(values) {
            [] => Self::zeroed(values.len()),
            bytes => Ok(Self::over(
                Buffer::with_contents(bytes, None)?,
                values.len(),
            )),
        }
    }

    fn over(buffer: Buffer, length: usize) -> Self {
        Self {
            buffer,
            length,
            element: PhantomData,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The buffer that holds the elements.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The elements, once the earlier commands of `queue` have run. A failure of one is returned.
    pub fn read(&self, queue: &Queue) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.length];
        queue.read(&self.buffer, 0, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Replaces the elements from `start` on, after the earlier commands of `queue`, and waits.
    pub fn write(&self, queue: &Queue, start: usize, values: &[T]) -> Result<()> {
        let (count, length) = (values.len(), self.length);
        if start.checked_add(count).is_none_or(|end| end > length) {
            let message = format!("{count} elements from {start} on exceed an array of {length}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let offset = (start * size_of::<T>()) as u64;
        queue.write(&self.buffer, offset, bytemuck::cast_slice(values))
    }
}
