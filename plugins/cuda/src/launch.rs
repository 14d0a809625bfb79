//! Kernel launches, cut into pieces where a grid does not fit CUDA's rules.

use std::ffi::c_void;

use gantry_sdk::abi::GantryGrid;
use gantry_sdk::{Launch, Result};

use crate::context::Stream;
use crate::image::Kernel;
use crate::queue::after_partial_work;

const MAX_BLOCKS: [u64; 3] = [(1 << 31) - 1, 65535, 65535];

/// Groups of one size along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    first_group: u64,
    groups: u32,
    group_size: u32,
}

/// The full groups in runs that CUDA accepts, then the partial one if there is one.
fn spans(grid: &GantryGrid, axis: usize) -> impl Iterator<Item = Span> + use<> {
    let (size, group_size) = (grid.global_size[axis], grid.local_size[axis]);
    let (full, rest) = (size / u64::from(group_size), size % u64::from(group_size));
    let starts = (0..full).step_by(MAX_BLOCKS[axis] as usize);
    let runs = starts.map(move |first_group| Span {
        first_group,
        groups: (full - first_group).min(MAX_BLOCKS[axis]) as u32,
        group_size,
    });
    runs.chain((rest > 0).then_some(Span {
        first_group: full,
        groups: 1,
        group_size: rest as u32,
    }))
}

/// # Safety
///
/// The arguments suit the kernel, and what they point at outlives it.
pub(crate) unsafe fn launch(stream: &Stream, kernel: &Kernel, launch: &Launch<'_>) -> Result<()> {
    let mut has_started = false;
    for z in spans(launch.grid, 2) {
        for y in spans(launch.grid, 1) {
            for x in spans(launch.grid, 0) {
                // SAFETY: the caller's promise.
                let launched = unsafe { launch_piece(stream, kernel, launch, [x, y, z]) };
                launched.map_err(|error| after_partial_work(stream, has_started, error))?;
                has_started = true;
            }
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_dimension_with_a_partial_group_is_covered_exactly() {
        let grid = GantryGrid {
            global_size: [1, 4 * 70_000 + 3, 1],
            local_size: [1, 4, 1],
            ..GantryGrid::default()
        };
        let found = spans(&grid, 1).map(|span| (span.first_group, span.groups, span.group_size));
        let expected = [(0, 65535, 4), (65535, 4465, 4), (70_000, 1, 3)];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
