//! `DRM_IOCTL_I915_QUERY`, of which only the topology is answered.

use libc::EINVAL;

use crate::profile::Profile;
use crate::uapi::Argument;

const ITEM_BYTES: usize = 24;
const TOPOLOGY: u64 = 1;

/// An item that fails gets the error as its length, and the call still succeeds.
pub fn answer(profile: &Profile, request: &Argument) {
    let topology = topology(profile);
    for index in 0..request.get::<u32>(0) as usize {
        let item = request.element(8, index, ITEM_BYTES);
        let room = item.get::<u32>(8) as usize;
        if item.get::<u64>(0) != TOPOLOGY || (1..topology.len()).contains(&room) {
            item.set(8, -EINVAL);
            continue;
        }
        // With no room, the client asks for the length.
        for (offset, byte) in topology.iter().take(room).enumerate() {
            item.element(16, offset, 1).set(0, *byte);
        }
        item.set(8, topology.len() as u32);
    }
}

/// A `drm_i915_query_topology_info`, for a GPU of which only the first slice is enabled.
fn topology(profile: &Profile) -> Vec<u8> {
    let (slices, subslices): (usize, usize) = match profile.generation {
        9 if profile.has_shared_cache => (3, 4),
        _ => (1, profile.subslices.len()),
    };
    let units: usize = if profile.generation == 12 { 16 } else { 8 };
    let header = [0, slices, subslices, units, 1, 1, 1 + slices, units / 8];
    let mut bytes: Vec<u8> = header
        .iter()
        .flat_map(|&field| (field as u16).to_le_bytes())
        .collect();
    let mut masks = vec![0; 1 + slices + slices * subslices * units / 8];
    masks[0] = 1;
    for (subslice, &enabled) in profile.subslices.iter().enumerate() {
        masks[1] |= u8::from(enabled > 0) << subslice;
        for unit in 0..enabled as usize {
            masks[1 + slices + (subslice * units + unit) / 8] |= 1 << (unit % 8);
        }
    }
    bytes.append(&mut masks);
    bytes
}
