//! The packets and the kernel arguments of a launch.

use gantry_sdk::abi::GantryGrid;
use gantry_sdk::pieces::{Span, pieces};
use gantry_sdk::{Error, Launch, Result};
use hsa_sys::hsa_kernel_dispatch_packet_t as Packet;

use crate::context::Context;
use crate::image::Entry;
use crate::memory::ArgumentBlock;

/// From gfx12 on, a group's second and third index share one register.
const MOST_ROWS: u32 = u16::MAX as u32;

/// One packet for each piece of the grid, still without its header and its signal.
pub(crate) fn prepare(
    context: &'static Context,
    entry: &Entry,
    launch: &Launch<'_>,
) -> Result<(Vec<Packet>, Vec<ArgumentBlock>)> {
    let local_bytes = entry.local_bytes + launch.dynamic_local_bytes;
    let local_bytes = u32::try_from(local_bytes)
        .map_err(|_| Error::failed("the launch needs too much local memory"))?;
    // A packet counts work-items in 32 bits.
    let most_groups = [u32::MAX / launch.grid.local_size[0], MOST_ROWS, MOST_ROWS];
    let (mut packets, mut blocks) = (Vec::new(), Vec::new());
    for piece in pieces(launch.grid, most_groups) {
        let block = arguments(context, entry, launch, piece)?;
        let [x, y, z] = piece;
        packets.push(Packet {
            setup: launch.grid.dimensions as u16,
            workgroup_size_x: x.group_size as u16,
            workgroup_size_y: y.group_size as u16,
            workgroup_size_z: z.group_size as u16,
            grid_size_x: x.groups * x.group_size,
            grid_size_y: y.groups * y.group_size,
            grid_size_z: z.groups * z.group_size,
            private_segment_size: entry.private_bytes,
            group_segment_size: local_bytes,
            kernel_object: entry.object,
            kernarg_address: block.address as _,
            ..Packet::default()
        });
        blocks.push(block);
    }
    Ok((packets, blocks))
}

fn arguments(
    context: &'static Context,
    entry: &Entry,
    launch: &Launch<'_>,
    piece: [Span; 3],
) -> Result<ArgumentBlock> {
    let start = if entry.is_foreign {
        0
    } else {
        size_of::<GantryGrid>()
    };
    let end = start + launch.arguments.len();
    let mut block = context
        .memory
        .argument_block(end.max(entry.metadata.argument_bytes))?;
    let bytes = block.bytes();
    if !entry.is_foreign {
        let grid = GantryGrid {
            first_group: piece.map(|span| span.first_group),
            ..*launch.grid
        };
        // SAFETY: the block has room for the grid, which has no padding.
        unsafe {
            bytes
                .as_mut_ptr()
                .cast::<GantryGrid>()
                .write_unaligned(grid)
        };
    }
    bytes[start..end].copy_from_slice(launch.arguments);
    for hidden in &entry.metadata.hidden {
        let value = hidden_value(&hidden.kind, launch, piece).to_le_bytes();
        bytes[hidden.offset..][..hidden.size].copy_from_slice(&value[..hidden.size]);
    }
    Ok(block)
}

/// The rest are zero: no piece has a partial group, and there is no host call, heap or queue.
fn hidden_value(kind: &str, launch: &Launch<'_>, piece: [Span; 3]) -> u64 {
    let along = |stem: &str| {
        ["x", "y", "z"]
            .iter()
            .position(|axis| kind.strip_prefix(stem) == Some(axis))
    };
    if let Some(axis) = along("hidden_block_count_") {
        return piece[axis].groups.into();
    }
    if let Some(axis) = along("hidden_group_size_") {
        return piece[axis].group_size.into();
    }
    if let Some(axis) = along("hidden_global_offset_") {
        return launch.grid.global_offset[axis];
    }
    match kind {
        "hidden_grid_dims" => launch.grid.dimensions.into(),
        "hidden_dynamic_lds_size" => launch.dynamic_local_bytes,
        _ => 0,
    }
}
