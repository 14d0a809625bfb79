//! Sub-devices: each is a range of its parent's compute units.

use opencl_sys::*;

use crate::boundary::{Handle, Listing, Object, Properties, entry_point};
use crate::error::{Result, refuse, require};
use crate::objects::Device;

const EQUALLY: u64 = CL_DEVICE_PARTITION_EQUALLY as u64;
const BY_COUNTS: u64 = CL_DEVICE_PARTITION_BY_COUNTS as u64;

/// The answer to `CL_DEVICE_PARTITION_PROPERTIES`.
pub(super) fn schemes(device: &Device) -> &'static [u64] {
    if device.max_sub_devices() == 0 {
        &[0]
    } else {
        &[EQUALLY, BY_COUNTS]
    }
}

#[entry_point(clCreateSubDevices)]
fn create_sub_devices(
    in_device: Handle<Device>,
    properties: Properties,
    out_devices: Listing<cl_device_id>,
) -> Result<()> {
    let parent = in_device.get()?;
    require!(
        parent.max_sub_devices() > 0,
        CL_INVALID_VALUE,
        "in_device ({}) cannot be partitioned",
        parent.core
    );
    let mut properties = properties.words();
    let available = parent.compute_units.len() as u64;
    let counts = match properties[..] {
        [EQUALLY, each, 0] => equal_counts(each, available)?,
        [BY_COUNTS, ref counts @ .., 0] => {
            let counts = checked_counts(counts, available)?;
            // The zero that was read ends the counts; another ends the properties.
            properties.push(0);
            counts
        }
        _ => refuse!(
            CL_INVALID_VALUE,
            "properties {properties:x?} is neither CL_DEVICE_PARTITION_EQUALLY nor CL_DEVICE_PARTITION_BY_COUNTS with its counts"
        ),
    };
    out_devices.require_room(counts.len())?;
    let mut next = parent.compute_units.start;
    let parts = counts.into_iter().map(|count| {
        let units = next..next + count;
        next = units.end;
        Object::new(Device::part_of(parent, units, properties.clone())).into_handle()
    });
    out_devices.fill(parts);
    Ok(())
}

fn equal_counts(each: u64, available: u64) -> Result<Vec<u32>> {
    Ok(checked_counts(&[each], available)?.repeat((available / each) as usize))
}

fn checked_counts(counts: &[u64], available: u64) -> Result<Vec<u32>> {
    let total = counts.iter().copied().fold(0, u64::saturating_add);
    require!(
        (1..=available).contains(&total),
        CL_INVALID_DEVICE_PARTITION_COUNT,
        "properties asks for {total} compute units, and in_device has {available}"
    );
    Ok(counts.iter().map(|&count| count as u32).collect())
}
