//! The driver's calls for copies and fills.

use gantry_sdk::abi::*;
use gantry_sdk::{Fill, Result};

use super::after_partial_work;
use crate::context::Stream;
use crate::driver::{Copy2d, Plane};

/// `CU_MEMORYTYPE_HOST` and `CU_MEMORYTYPE_UNIFIED`.
const MEMORY_HOST: u32 = 1;
const MEMORY_ANY: u32 = 4;
const MAX_PITCH: u64 = i32::MAX as u64;

fn rows_at_once(copy: &GantryCopy) -> u64 {
    let fits = |side: GantryCopySide| (copy.row_bytes..=MAX_PITCH).contains(&side.row_pitch);
    if fits(copy.source) && fits(copy.destination) {
        copy.rows
    } else {
        1
    }
}

/// How many of the driver's calls [`copy`] makes.
pub(super) fn calls(copy: &GantryCopy) -> u64 {
    copy.slices * copy.rows / rows_at_once(copy)
}

/// # Safety
///
/// Both sides stay valid until the copy has completed.
pub(super) unsafe fn copy(stream: &Stream, copy: &GantryCopy) -> Result<()> {
    let rows_at_once = rows_at_once(copy);
    for row in (0..copy.rows * copy.slices).step_by(rows_at_once as usize) {
        let start = |side| copy.row_address(side, row);
        let (from, to) = (start(copy.source), start(copy.destination));
        // SAFETY: the caller's promise.
        let copied = unsafe {
            match rows_at_once {
                1 => copy_bytes(stream, copy.direction, from, to, copy.row_bytes),
                _ => copy_plane(stream, copy, from, to),
            }
        };
        copied.map_err(|error| after_partial_work(stream, row > 0, error))?;
    }
    Ok(())
}

/// # Safety
///
/// As for [`copy`].
unsafe fn copy_bytes(
    stream: &Stream,
    direction: GantryCopyDirection,
    from: u64,
    to: u64,
    size: u64,
) -> Result<()> {
    // SAFETY: the caller vouches for both ranges.
    stream.call(|cuda, stream| unsafe {
        match direction {
            GANTRY_COPY_TO_DEVICE => (cuda.copy_to_device)(to, from, size, stream),
            GANTRY_COPY_TO_HOST => (cuda.copy_to_host)(to, from, size, stream),
            _ => (cuda.copy_any)(to, from, size, stream),
        }
    })
}

unsafe fn copy_plane(stream: &Stream, copy: &GantryCopy, from: u64, to: u64) -> Result<()> {
    let plane = |address: u64, pitch: u64, is_host: bool| Plane {
        memory_type: if is_host { MEMORY_HOST } else { MEMORY_ANY },
        host: address,
        device: address,
        pitch,
        ..Plane::default()
    };
    let raw = Copy2d {
        source: plane(
            from,
            copy.source.row_pitch,
            copy.direction == GANTRY_COPY_TO_DEVICE,
        ),
        destination: plane(
            to,
            copy.destination.row_pitch,
            copy.direction == GANTRY_COPY_TO_HOST,
        ),
        row_bytes: copy.row_bytes,
        rows: copy.rows,
    };
    // SAFETY: the caller vouches for both planes.
    stream.call(|cuda, stream| unsafe { (cuda.copy_2d)(&raw, stream) })
}

/// # Safety
///
/// The range stays valid until the fill has completed.
pub(super) unsafe fn fill(stream: &Stream, fill: &Fill<'_>) -> Result<()> {
    let (address, size, pattern) = (fill.address, fill.size, fill.pattern);
    let byte = |index: usize| pattern[index % pattern.len()];
    let repeats_every = |period: usize| (0..pattern.len()).all(|at| byte(at) == byte(at % period));
    // SAFETY: every call stays inside the range. The driver copies a pattern before it returns.
    unsafe {
        if repeats_every(4) && (address | size).is_multiple_of(4) {
            let word = u32::from_ne_bytes(std::array::from_fn(byte));
            return stream.call(|cuda, stream| (cuda.set_words)(address, word, size / 4, stream));
        }
        if repeats_every(1) {
            return stream.call(|cuda, stream| (cuda.set_bytes)(address, byte(0), size, stream));
        }
        // Write the pattern once, then keep doubling what is there.
        let mut filled = pattern.len() as u64;
        copy_bytes(
            stream,
            GANTRY_COPY_TO_DEVICE,
            pattern.as_ptr() as u64,
            address,
            filled,
        )?;
        while filled < size {
            let more = filled.min(size - filled);
            copy_bytes(
                stream,
                GANTRY_COPY_ON_DEVICE,
                address,
                address + filled,
                more,
            )
            .map_err(|error| after_partial_work(stream, true, error))?;
            filled += more;
        }
    }
    Ok(())
}
