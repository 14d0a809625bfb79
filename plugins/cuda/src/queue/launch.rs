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

/// The part of a launch that one call of the driver covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Piece {
    grid: GantryGrid,
    pub(super) blocks: [u32; 3],
    pub(super) threads: [u32; 3],
    pub(super) shared_bytes: u32,
}

impl Piece {
    fn new(launch: &Launch<'_>, spans: [Span; 3]) -> Self {
        Self {
            grid: GantryGrid {
                first_group: spans.map(|span| span.first_group),
                ..*launch.grid
            },
            blocks: spans.map(|span| span.groups),
            threads: spans.map(|span| span.group_size),
            shared_bytes: launch.dynamic_local_bytes as u32,
        }
    }

    /// The parameters of a kernel that Gantry has compiled.
    pub(super) fn parameters(&self, arguments: &[u8]) -> [*const c_void; 2] {
        [(&raw const self.grid).cast(), arguments.as_ptr().cast()]
    }
}

pub(super) fn pieces_of(launch: &Launch<'_>) -> impl Iterator<Item = Piece> {
    let single = single_piece(launch.grid, MAX_BLOCKS);
    let several = single.is_none().then(|| pieces(launch.grid, MAX_BLOCKS));
    let all = single.into_iter().chain(several.into_iter().flatten());
    all.map(|spans| Piece::new(launch, spans))
}

/// # Safety
///
/// The arguments suit the kernel, and what they point at outlives it.
pub(super) unsafe fn launch(stream: &Stream, kernel: &Function, launch: &Launch<'_>) -> Result<()> {
    if let Some(spans) = single_piece(launch.grid, MAX_BLOCKS) {
        // SAFETY: the caller's promise.
        return unsafe {
            launch_piece(stream, kernel, &Piece::new(launch, spans), launch.arguments)
        };
    }
    for (index, piece) in pieces_of(launch).enumerate() {
        // SAFETY: the caller's promise.
        let launched = unsafe { launch_piece(stream, kernel, &piece, launch.arguments) };
        launched.map_err(|error| after_partial_work(stream, index > 0, error))?;
    }
    Ok(())
}

/// # Safety
///
/// As for [`launch`].
pub(super) unsafe fn launch_piece(
    stream: &Stream,
    kernel: &Function,
    piece: &Piece,
    arguments: &[u8],
) -> Result<()> {
    let own = piece.parameters(arguments);
    let foreign: Vec<*const c_void>;
    let parameters = if kernel.is_foreign {
        let words = arguments.chunks(size_of::<u64>());
        foreign = words.map(|word| word.as_ptr().cast()).collect();
        foreign.as_ptr()
    } else {
        own.as_ptr()
    };
    let shape = LaunchShape {
        blocks: piece.blocks,
        threads: piece.threads,
        shared_bytes: piece.shared_bytes,
        stream: stream.handle,
        attributes: &START_EARLY,
        attribute_count: kernel.may_start_early.into(),
    };
    // SAFETY: the driver copies the parameters during the call; the rest is the caller's promise.
    (stream.context).enqueue(|cuda| unsafe {
        (cuda.launch)(&shape, kernel.handle, parameters, std::ptr::null())
    })
}
