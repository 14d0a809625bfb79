//! Refuses a launch whose private memory would not fit.
//!
//! The runtime allocates scratch memory when the GPU reaches a packet, and kills the queue if that
//! fails. The least that it settles for is one group on each compute unit.

use gantry_sdk::{Error, Launch, Result};

use crate::context::Context;
use crate::image::Entry;

/// The hardware's unit of a wave's scratch memory.
const GRANULE_BYTES: u64 = 1024;
/// The most waves with scratch memory on one compute unit.
const WAVES_PER_UNIT: u64 = 32;
/// A ring keeps scratch memory for all of the GPU's waves, if that takes no more than this.
const KEPT_BYTES: u64 = 128 << 20;
/// The addresses that the runtime sets aside for each chiplet.
const APERTURE_BYTES: u64 = 4 << 30;

/// What a ring is known to hold.
#[derive(Clone, Copy, Default)]
pub(crate) struct Kept {
    wave_bytes: u64,
}

/// Returns what the ring will hold after the launch.
pub(crate) fn check(
    context: &Context,
    entry: &Entry,
    launch: &Launch<'_>,
    kept: Kept,
) -> Result<Kept> {
    let lanes = u64::from(entry.metadata.lanes.max(1));
    let wave_bytes = (u64::from(entry.private_bytes) * lanes).next_multiple_of(GRANULE_BYTES);
    if wave_bytes <= kept.wave_bytes {
        return Ok(kept);
    }
    let (grid, units) = (launch.grid, u64::from(context.gpu.compute_units));
    let is_kept = wave_bytes * WAVES_PER_UNIT * units <= KEPT_BYTES;
    let items: u64 = grid.local_size.into_iter().map(u64::from).product();
    let groups = (grid.group_count.into_iter()).fold(1, u64::saturating_mul);
    let busy_units = if is_kept { units } else { groups.min(units) };
    let bytes = wave_bytes * items.div_ceil(lanes) * busy_units;
    if bytes > APERTURE_BYTES * u64::from(context.gpu.chiplets) || !context.memory.has_room(bytes) {
        return Err(Error::out_of_memory(format!(
            "the launch needs {bytes} bytes of private memory, {} for each work-item, and the GPU \
             has not that much free; smaller groups need less",
            entry.private_bytes
        )));
    }
    Ok(Kept {
        wave_bytes: if is_kept { wave_bytes } else { 0 },
    })
}
