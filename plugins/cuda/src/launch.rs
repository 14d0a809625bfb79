//! Kernel launches, cut into pieces where a grid does not fit CUDA's rules.

use std::ffi::c_void;

use gantry_sdk::abi::GantryGrid;
use gantry_sdk::pieces::{Span, pieces};
use gantry_sdk::{Launch, Result};

use crate::context::Stream;
use crate::image::Kernel;
use crate::queue::after_partial_work;

const MAX_BLOCKS: [u32; 3] = [(1 << 31) - 1, 65535, 65535];

/// # Safety
///
/// The arguments suit the kernel, and what they point at outlives it.
pub(crate) unsafe fn launch(stream: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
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
    kernel: &Kernel,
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
    let [x, y, z] = piece;
    // SAFETY: the driver copies the parameters during the call; the rest is the caller's promise.
    stream.call(|cuda, stream| unsafe {
        (cuda.launch)(
            kernel.function,
            x.groups,
            y.groups,
            z.groups,
            x.group_size,
            y.group_size,
            z.group_size,
            launch.dynamic_local_bytes as u32,
            stream,
            parameters,
            std::ptr::null(),
        )
    })
}
