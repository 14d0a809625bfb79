//! Copies and fills, with fallbacks for what a plugin lacks.

use gantry_abi::*;

use super::{Submission, flag_if};
use crate::device::Activity;
use crate::device::stream::Stream;
use crate::plugin::required;
use crate::{Allocation, Buffer, Device, Error, ErrorKind, MemoryKind, Region, Result};

const MAX_PATTERN_BYTES: usize = 128;
/// How much of a pattern is laid out on the host, where the plugin cannot fill.
const PATTERN_STAGING_BYTES: u64 = 1 << 20;

/// The shape of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Bytes in each row.
    pub row_bytes: u64,
    /// Rows in each slice.
    pub rows: u64,
    /// The number of slices.
    pub slices: u64,
}

impl Extent {
    /// `size` consecutive bytes.
    pub fn bytes(size: u64) -> Self {
        Self {
            row_bytes: size,
            rows: 1,
            slices: 1,
        }
    }

    fn is_empty(self) -> bool {
        self.row_bytes == 0 || self.rows == 0 || self.slices == 0
    }
}

/// One side of a copy.
#[derive(Clone)]
pub struct Place {
    memory: Memory,
    /// The distances between rows and between slices; `None` if they are packed.
    pitches: Option<(u64, u64)>,
}

#[derive(Clone)]
enum Memory {
    Buffer { buffer: Buffer, offset: u64 },
    Host(u64),
    Device(u64),
}

/// A place on one device.
pub(super) struct Resolved {
    side: GantryCopySide,
    is_host: bool,
    /// From the first to the last byte that is touched, if the place is in a buffer.
    region: Option<Region>,
}

impl Place {
    fn of(memory: Memory) -> Self {
        Self {
            memory,
            pitches: None,
        }
    }

    /// A buffer, from `offset` on.
    pub fn buffer(buffer: &Buffer, offset: u64) -> Self {
        let buffer = buffer.clone();
        Self::of(Memory::Buffer { buffer, offset })
    }

    /// Host memory.
    ///
    /// # Safety
    ///
    /// The bytes that the operation touches stay valid for it, until it has completed or failed.
    pub unsafe fn host(pointer: *const u8) -> Self {
        Self::of(Memory::Host(pointer as u64))
    }

    /// Memory of the device that runs the operation: part of an [`Allocation`], or a variable.
    ///
    /// # Safety
    ///
    /// As for [`Self::host`].
    pub unsafe fn device(address: u64) -> Self {
        Self::of(Memory::Device(address))
    }

    /// Sets the distances between rows and between slices, which are otherwise packed.
    #[must_use]
    pub fn with_pitches(mut self, row_pitch: u64, slice_pitch: u64) -> Self {
        self.pitches = Some((row_pitch, slice_pitch));
        self
    }

    pub(super) fn resolve(&self, device: Device, extent: Extent) -> Result<Resolved> {
        let packed_slice = extent.row_bytes.saturating_mul(extent.rows);
        let (row_pitch, slice_pitch) = self.pitches.unwrap_or((extent.row_bytes, packed_slice));
        let (address, region) = match &self.memory {
            Memory::Host(address) | Memory::Device(address) => (*address, None),
            Memory::Buffer { buffer, offset } => {
                let last_slice = extent.slices.saturating_sub(1).saturating_mul(slice_pitch);
                let last_row = extent.rows.saturating_sub(1).saturating_mul(row_pitch);
                let span = last_slice
                    .saturating_add(last_row)
                    .saturating_add(extent.row_bytes);
                let region = buffer.region(*offset, span);
                (region.address_on(device)?, Some(region))
            }
        };
        Ok(Resolved {
            side: GantryCopySide {
                address,
                row_pitch,
                slice_pitch,
            },
            is_host: matches!(self.memory, Memory::Host(_)),
            region,
        })
    }
}

impl Resolved {
    fn is_packed(&self, extent: Extent) -> bool {
        (extent.rows == 1 || self.side.row_pitch == extent.row_bytes)
            && (extent.slices == 1 || self.side.slice_pitch == extent.row_bytes * extent.rows)
    }

    fn fetch(&self, device: Device) -> Result<()> {
        let region = self.region.as_ref();
        region.map_or(Ok(()), |region| region.buffer.fetch(device, region.range()))
    }

    fn before_overwriting(&self, device: Device) -> Result<()> {
        let prepare = |region: &Region| region.buffer.before_overwriting(device, region.range());
        self.region.as_ref().map_or(Ok(()), prepare)
    }

    fn mark_written(&self, device: Device) {
        if let Some(region) = &self.region {
            region.buffer.mark_written(device, region.range());
        }
    }
}

impl Submission<'_> {
    pub(super) fn copy(
        &mut self,
        source: &Place,
        destination: &Place,
        mut extent: Extent,
    ) -> Result<()> {
        let (stream, flags) = (self.stream, flag_if(self.is_awaited, GANTRY_COPY_AWAITED));
        let staging = &mut *self.staging;
        if extent.is_empty() {
            return Ok(());
        }
        let device = stream.device();
        let source = source.resolve(device, extent)?;
        let target = destination.resolve(device, extent)?;
        source.fetch(device)?;
        if !target.is_packed(extent) {
            // The gaps between its rows must survive.
            target.fetch(device)?;
        } else {
            target.before_overwriting(device)?;
            if source.is_packed(extent) {
                extent = Extent::bytes(extent.row_bytes * extent.rows * extent.slices);
            }
        }

        let shares_addresses = device.info().can(GANTRY_CAN_USE_HOST_MEMORY);
        let (from, to) = (source.side, target.side);
        match (source.is_host, target.is_host) {
            _ if from == to && (shares_addresses || source.is_host == target.is_host) => {}
            (true, true) if !shares_addresses => {
                copy_through_device(stream, from, to, extent, staging)?
            }
            (true, _) => add_copy(stream, GANTRY_COPY_TO_DEVICE, from, to, extent, flags)?,
            (false, true) => add_copy(stream, GANTRY_COPY_TO_HOST, from, to, extent, flags)?,
            (false, false) => add_copy(stream, GANTRY_COPY_ON_DEVICE, from, to, extent, flags)?,
        }
        target.mark_written(device);
        Ok(())
    }
}

/// Memory that a fallback needs until its operation has completed.
#[derive(Default)]
pub(crate) struct Staging {
    host: Vec<Vec<u8>>,
    device: Vec<Allocation>,
}

/// Copies from host to host in the stream's order, which only the device can keep.
fn copy_through_device(
    stream: &Stream,
    source: GantryCopySide,
    destination: GantryCopySide,
    extent: Extent,
    staging: &mut Staging,
) -> Result<()> {
    let slice_pitch = extent.row_bytes * extent.rows;
    let size = slice_pitch * extent.slices;
    let allocation = Allocation::new(stream.device(), MemoryKind::Device, size)?;
    let middle = GantryCopySide {
        address: allocation.address(),
        row_pitch: extent.row_bytes,
        slice_pitch,
    };
    staging.device.push(allocation);
    add_copy(stream, GANTRY_COPY_TO_DEVICE, source, middle, extent, 0)?;
    add_copy(stream, GANTRY_COPY_TO_HOST, middle, destination, extent, 0)
}

fn add_copy(
    stream: &Stream,
    direction: GantryCopyDirection,
    source: GantryCopySide,
    destination: GantryCopySide,
    extent: Extent,
    flags: u64,
) -> Result<()> {
    let device = stream.device();
    let is_one_row = extent.rows == 1 && extent.slices == 1;
    if !is_one_row && !device.info().can(GANTRY_CAN_COPY_RECTANGLES) {
        for slice in 0..extent.slices {
            for row in 0..extent.rows {
                let start = |side: GantryCopySide| {
                    side.address + slice * side.slice_pitch + row * side.row_pitch
                };
                let row = |side| GantryCopySide {
                    address: start(side),
                    ..side
                };
                let extent = Extent::bytes(extent.row_bytes);
                add_copy(
                    stream,
                    direction,
                    row(source),
                    row(destination),
                    extent,
                    flags,
                )?;
            }
        }
        return Ok(());
    }
    let raw = GantryCopy {
        direction,
        source,
        destination,
        row_bytes: extent.row_bytes,
        rows: extent.rows,
        slices: extent.slices,
        flags,
        ..GantryCopy::empty()
    };
    let bytes = extent.row_bytes * extent.rows * extent.slices;
    // SAFETY: buffers have been checked, and the creator of any other place has vouched for it.
    stream.add(Activity::Copy { direction, bytes }, |queue| unsafe {
        required(device.hooks().copy)(queue, &raw)
    })
}

/// Adds a copy of consecutive bytes between addresses that the caller keeps valid.
pub(crate) fn add_plain_copy(
    stream: &Stream,
    direction: GantryCopyDirection,
    source: u64,
    destination: u64,
    size: u64,
) -> Result<()> {
    let side = |address| GantryCopySide {
        address,
        row_pitch: size,
        slice_pitch: size,
    };
    let extent = Extent::bytes(size);
    add_copy(
        stream,
        direction,
        side(source),
        side(destination),
        extent,
        GANTRY_COPY_AWAITED,
    )
}

pub(super) fn check_fill(device: Device, target: &Place, size: u64, pattern: &[u8]) -> Result<()> {
    let length = pattern.len();
    if !length.is_power_of_two()
        || length > MAX_PATTERN_BYTES
        || !size.is_multiple_of(length as u64)
    {
        let message = format!("a pattern of {length} bytes cannot fill {size}");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    target.resolve(device, Extent::bytes(size)).map(drop)
}

impl Submission<'_> {
    pub(super) fn fill(&mut self, destination: &Place, size: u64, pattern: &[u8]) -> Result<()> {
        let stream = self.stream;
        if size == 0 {
            return Ok(());
        }
        let device = stream.device();
        let target = destination.resolve(device, Extent::bytes(size))?;
        target.before_overwriting(device)?;
        let is_reachable = !target.is_host || device.info().can(GANTRY_CAN_USE_HOST_MEMORY);
        let address = target.side.address;
        if let Some(hook) = device.hooks().fill.filter(|_| is_reachable) {
            // SAFETY: `check_fill` has passed, and the pattern outlives the call.
            stream.add(Activity::Fill { bytes: size }, |queue| unsafe {
                hook(queue, address, size, pattern.as_ptr(), pattern.len())
            })?;
        } else {
            let piece = size.min(PATTERN_STAGING_BYTES);
            let repeated = pattern.repeat(piece as usize / pattern.len());
            let source = Place::of(Memory::Host(repeated.as_ptr() as u64));
            self.staging.host.push(repeated);
            for offset in (0..size).step_by(piece as usize) {
                let part = Place::of(match is_reachable {
                    true => Memory::Device(address + offset),
                    false => Memory::Host(address + offset),
                });
                let extent = Extent::bytes(piece.min(size - offset));
                self.copy(&source, &part, extent)?;
            }
        }
        target.mark_written(device);
        Ok(())
    }
}
