//! Copies and fills, with fallbacks for what a plugin lacks.

use gantry_abi::*;

use super::place::Side;
use super::{Submission, flag_if};
use crate::device::Activity;
use crate::{Allocation, Error, ErrorKind, Extent, MemoryKind, Place, Result};

const MAX_PATTERN_BYTES: usize = 128;
/// How much of a pattern is laid out on the host, where the plugin cannot fill.
const PATTERN_STAGING_BYTES: u64 = 1 << 20;

/// Memory that a fallback needs until its operation has completed.
#[derive(Default)]
pub(crate) struct Staging {
    host: Vec<Vec<u8>>,
    device: Vec<Allocation>,
}

pub(super) fn check_pattern(size: u64, pattern: &[u8]) -> Result<()> {
    let length = pattern.len();
    if !length.is_power_of_two()
        || length > MAX_PATTERN_BYTES
        || !size.is_multiple_of(length as u64)
    {
        let message = format!("a pattern of {length} bytes cannot fill {size}");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}

/// Memory of the fallbacks' own, whose rows are packed.
fn packed(address: u64, is_host: bool, extent: Extent) -> Side {
    Side {
        raw: GantryCopySide {
            address,
            row_pitch: extent.row_bytes,
            slice_pitch: extent.row_bytes * extent.rows,
        },
        is_host,
        is_pinned: false,
    }
}

impl Submission<'_> {
    pub(super) fn copy(
        &mut self,
        source: &Place,
        destination: &Place,
        extent: Extent,
    ) -> Result<()> {
        if extent.is_empty() {
            return Ok(());
        }
        let device = self.stream.device();
        let is_contiguous = source.is_packed(extent) && destination.is_packed(extent);
        let shape = if is_contiguous {
            Extent::bytes(extent.total_bytes())
        } else {
            extent
        };
        self.copy_sides(
            source.side(device, extent)?,
            destination.side(device, extent)?,
            shape,
        )?;
        destination.mark_written(device, extent);
        Ok(())
    }

    fn copy_sides(&mut self, from: Side, to: Side, extent: Extent) -> Result<()> {
        let device = self.stream.device();
        let shares_addresses = device.info().uses_host_memory();
        let direction = match (from.is_host, to.is_host) {
            _ if from.raw == to.raw && (shares_addresses || from.is_host == to.is_host) => {
                return Ok(());
            }
            // Only the device can keep such a copy in the stream's order.
            (true, true) if !shares_addresses => {
                let allocation = Allocation::new(device, MemoryKind::Device, extent.total_bytes())?;
                let middle = packed(allocation.address(), false, extent);
                self.staging.device.push(allocation);
                self.copy_sides(from, middle, extent)?;
                return self.copy_sides(middle, to, extent);
            }
            (true, _) => GANTRY_COPY_TO_DEVICE,
            (false, true) => GANTRY_COPY_TO_HOST,
            (false, false) => GANTRY_COPY_ON_DEVICE,
        };
        let copy = GantryCopy {
            direction,
            source: from.raw,
            destination: to.raw,
            row_bytes: extent.row_bytes,
            rows: extent.rows,
            slices: extent.slices,
            flags: flag_if(self.is_awaited, GANTRY_COPY_AWAITED)
                | flag_if(from.is_pinned || to.is_pinned, GANTRY_COPY_PINNED),
            ..GantryCopy::empty()
        };
        // SAFETY: the operation owns each side, or the creator of that place has vouched for it.
        unsafe { self.stream.copy(&copy) }
    }

    pub(super) fn fill(&mut self, destination: &Place, size: u64, pattern: &[u8]) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let (device, extent) = (self.stream.device(), Extent::bytes(size));
        let target = destination.side(device, extent)?;
        let is_reachable = !target.is_host || device.info().uses_host_memory();
        let address = target.raw.address;
        if let Some(hook) = device.hooks().fill.filter(|_| is_reachable) {
            // SAFETY: `check_pattern` has passed, and the pattern outlives the call.
            let fill =
                |queue| unsafe { hook(queue, address, size, pattern.as_ptr(), pattern.len()) };
            self.stream.add(Activity::Fill { bytes: size }, fill)?;
        } else {
            let piece = size.min(PATTERN_STAGING_BYTES);
            let repeated = pattern.repeat(piece as usize / pattern.len());
            let source = repeated.as_ptr() as u64;
            self.staging.host.push(repeated);
            for offset in (0..size).step_by(piece as usize) {
                let part = Extent::bytes(piece.min(size - offset));
                let to = Side {
                    is_pinned: target.is_pinned,
                    ..packed(address + offset, !is_reachable, part)
                };
                self.copy_sides(packed(source, true, part), to, part)?;
            }
        }
        destination.mark_written(device, extent);
        Ok(())
    }
}
