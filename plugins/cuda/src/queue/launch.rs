//! Kernel launches, cut into pieces where a grid does not fit CUDA's rules.

use std::ffi::c_void;

use gantry_sdk::abi::GantryGrid;
use gantry_sdk::pieces::{Span, pieces, single_piece};
use gantry_sdk::{Launch, Result};

use super::after_partial_work;
use crate::code::Function;
use crate::context::Stream;
use crate::driver::{LaunchAttribute, LaunchShape};

const MAX_BLOCKS: [u32; 3] = [(1 << 31) - 1, 65535, 65535];

/// Lets a kernel be set up while the one before it ends.
const START_EARLY: LaunchAttribute = LaunchAttribute {
    id: 6,
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

/// # Safety
///
/// The arguments suit the kernel, and what they point at outlives it.
pub(super) unsafe fn launch(stream: &Stream, kernel: &Function, launch: &Launch<'_>) -> Result<()> {
    if let Some(piece) = single_piece(launch.grid, MAX_BLOCKS) {
        // SAFETY: the caller's promise.
        return unsafe { launch_piece(stream, kernel, launch, piece) };
    }
    let mut has_started = false;
    for piece in pieces(launch.grid, MAX_BLOCKS) {
        // SAFETY: the caller's promise.
        let launched = unsafe { launch_piece(stream, kernel, launch, piece) };
        launched.map_err(|error| after_partial_work(stream, has_started, error))?;
        has_started = true;
    }
    Ok(())
}

unsafe fn launch_piece(
    stream: &Stream,
    kernel: &Function,
    launch: &Launch<'_>,
    piece: [Span; 3],
) -> Result<()> {
    let grid = GantryGrid {
        first_group: piece.map(|span| span.first_group),
        ..*launch.grid
    };
    let own: [*const c_void; 2] = [(&raw const grid).cast(), launch.arguments.as_ptr().cast()];
    let foreign: Vec<*const c_void>;
    let parameters = if kernel.is_foreign {
        let words = launch.arguments.chunks(size_of::<u64>());
        foreign = words.map(|word| word.as_ptr().cast()).collect();
        foreign.as_ptr()
    } else {
        own.as_ptr()
    };
    let shape = LaunchShape {
        blocks: piece.map(|span| span.groups),
        threads: piece.map(|span| span.group_size),
        shared_bytes: launch.dynamic_local_bytes as u32,
        stream: stream.handle,
        attributes: &START_EARLY,
        attribute_count: kernel.may_start_early.into(),
    };
    // SAFETY: the driver copies the parameters during the call; the rest is the caller's promise.
    (stream.context).enqueue(|cuda| unsafe {
        (cuda.launch)(&shape, kernel.handle, parameters, std::ptr::null())
    })
}
