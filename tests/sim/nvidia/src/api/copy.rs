//! Copies and fills.

use std::ffi::c_uint;

use super::Handle;
use super::stream::in_stream;
use crate::status::{Result, Status};
use crate::stream::Stream;
use crate::transfer::Declared::{self, Device, Either, Host};
use crate::transfer::{self, Shape, Side};

const MAX_PITCH: u64 = i32::MAX as u64;

/// One side of a `CUDA_MEMCPY2D`.
#[repr(C)]
struct Plane {
    x_bytes: u64,
    y: u64,
    memory_type: c_uint,
    host: u64,
    device: u64,
    array: Handle,
    pitch: u64,
}

#[repr(C)]
struct Copy2d {
    from: Plane,
    to: Plane,
    row_bytes: u64,
    rows: u64,
}

impl Plane {
    fn side(&self, row_bytes: u64) -> Result<Side> {
        const HOST: c_uint = 1;
        const DEVICE: c_uint = 2;
        const UNIFIED: c_uint = 4;
        let (declared, start) = match self.memory_type {
            HOST => (Host, self.host),
            DEVICE => (Device, self.device),
            UNIFIED => (Either, self.device),
            other => stop!("memory type {other} is not simulated"),
        };
        if !(self.x_bytes + row_bytes..=MAX_PITCH).contains(&self.pitch) {
            return Err(Status::INVALID_VALUE);
        }
        Ok(Side {
            declared,
            address: start + self.y * self.pitch + self.x_bytes,
            pitch: self.pitch,
        })
    }
}

/// # Safety
///
/// As for [`transfer::copy`].
unsafe fn copy_row(
    stream: &Stream,
    from: (Declared, u64),
    to: (Declared, u64),
    size: u64,
) -> Result {
    let side = |(declared, address)| Side {
        declared,
        address,
        pitch: size,
    };
    let shape = Shape {
        row_bytes: size,
        rows: 1,
    };
    // SAFETY: the caller's promise.
    unsafe { transfer::copy(stream, side(from), side(to), shape) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: u64, stream: Handle) -> Status {
    // SAFETY: the caller's promise.
    in_stream("cuMemcpyHtoDAsync", stream, |stream| unsafe {
        copy_row(stream, (Host, from), (Device, to), size)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: u64, stream: Handle) -> Status {
    // SAFETY: the caller's promise.
    in_stream("cuMemcpyDtoHAsync", stream, |stream| unsafe {
        copy_row(stream, (Device, from), (Host, to), size)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyAsync(to: u64, from: u64, size: u64, stream: Handle) -> Status {
    // SAFETY: the caller's promise.
    in_stream("cuMemcpyAsync", stream, |stream| unsafe {
        copy_row(stream, (Either, from), (Either, to), size)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpy2DAsync_v2(copy: &Copy2d, stream: Handle) -> Status {
    in_stream("cuMemcpy2DAsync", stream, |stream| {
        let Copy2d {
            row_bytes, rows, ..
        } = *copy;
        let (from, to) = (copy.from.side(row_bytes)?, copy.to.side(row_bytes)?);
        // SAFETY: the caller's promise.
        unsafe { transfer::copy(stream, from, to, Shape { row_bytes, rows }) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(address: u64, byte: u8, count: u64, stream: Handle) -> Status {
    in_stream("cuMemsetD8Async", stream, |stream| {
        transfer::fill(stream, address, [byte], count);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(address: u64, word: u32, count: u64, stream: Handle) -> Status {
    in_stream("cuMemsetD32Async", stream, |stream| {
        transfer::fill(stream, address, word.to_le_bytes(), count);
        Ok(())
    })
}
