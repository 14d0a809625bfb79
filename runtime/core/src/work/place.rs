//! The shape of a copy, and its two sides.

use std::ops::Range;

use gantry_abi::GantryCopySide;

use crate::memory::migration::{Endpoint, Need};
use crate::memory::{Owner, covers, owner_of};
use crate::{Allocation, Buffer, Device, Error, ErrorKind, MemoryKind, Result};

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

    pub(super) fn is_empty(self) -> bool {
        self.row_bytes == 0 || self.rows == 0 || self.slices == 0
    }

    pub(super) fn total_bytes(self) -> u64 {
        (self.row_bytes.saturating_mul(self.rows)).saturating_mul(self.slices)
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
    Buffer {
        buffer: Buffer,
        offset: u64,
    },
    Allocation {
        allocation: Allocation,
        offset: u64,
    },
    Host(u64),
    Device(u64),
    /// What the three before become, if their owner is known.
    Owned {
        at: Endpoint,
        is_pinned: bool,
        _owner: Owner,
    },
}

/// A place, as a plugin is told it.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) raw: GantryCopySide,
    pub(super) is_host: bool,
    pub(super) is_pinned: bool,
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

    /// An allocation, from `offset` on.
    pub fn allocation(allocation: &Allocation, offset: u64) -> Self {
        let allocation = allocation.clone();
        Self::of(Memory::Allocation { allocation, offset })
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

    /// The host's copy of a buffer that no device uses, as plain memory that the operation owns.
    pub(crate) fn host_copy(buffer: &Buffer) -> Self {
        let (address, is_host) = (buffer.host_pointer() as u64, true);
        Self::owned(
            Endpoint { address, is_host },
            false,
            Owner::Buffer(buffer.clone()),
        )
    }

    /// An address that lies in `owner`, with nothing left to look up.
    pub(crate) fn owned(at: Endpoint, is_pinned: bool, owner: Owner) -> Self {
        Self::of(Memory::Owned {
            at,
            is_pinned,
            _owner: owner,
        })
    }

    pub(super) fn in_buffer(&self) -> Option<&Buffer> {
        match &self.memory {
            Memory::Buffer { buffer, .. } => Some(buffer),
            _ => None,
        }
    }

    fn pitches(&self, extent: Extent) -> (u64, u64) {
        let packed_slice = extent.row_bytes.saturating_mul(extent.rows);
        self.pitches.unwrap_or((extent.row_bytes, packed_slice))
    }

    pub(super) fn is_packed(&self, extent: Extent) -> bool {
        let (row_pitch, slice_pitch) = self.pitches(extent);
        (extent.rows == 1 || row_pitch == extent.row_bytes)
            && (extent.slices == 1 || slice_pitch == extent.row_bytes * extent.rows)
    }

    /// The distance from the first byte that is touched to just past the last.
    fn span(&self, extent: Extent) -> u64 {
        let (row_pitch, slice_pitch) = self.pitches(extent);
        let last_slice = extent.slices.saturating_sub(1).saturating_mul(slice_pitch);
        let last_row = extent.rows.saturating_sub(1).saturating_mul(row_pitch);
        (last_slice.saturating_add(last_row)).saturating_add(extent.row_bytes)
    }

    /// Checks the bounds, takes the device memory that a buffer needs, and finds an address's owner.
    /// `partner` is the buffer on the other side of the copy, whose host copy this place may lie in.
    pub(super) fn prepare(
        &mut self,
        device: Device,
        extent: Extent,
        partner: Option<&Buffer>,
    ) -> Result<()> {
        let span = self.span(extent);
        let range = |address: u64| address..address.saturating_add(span);
        let (address, owner, is_host) = match &self.memory {
            Memory::Buffer { buffer, offset } => {
                return buffer.checked_address_on(device, *offset, span).map(drop);
            }
            Memory::Allocation { allocation, offset } => {
                let address = allocation.address().saturating_add(*offset);
                let is_host = is_on_host(allocation, device, &range(address))?;
                (
                    address,
                    Some(Owner::Allocation(allocation.clone())),
                    is_host,
                )
            }
            &Memory::Host(address) => {
                let partner =
                    partner.filter(|buffer| covers(&buffer.host_range(), &range(address)));
                let owner = partner
                    .cloned()
                    .map(Owner::Buffer)
                    .or_else(|| owner_of(None, address));
                let is_host = match &owner {
                    Some(Owner::Allocation(memory)) if memory.kind() != MemoryKind::Shared => {
                        is_on_host(memory, device, &range(address))?
                    }
                    _ => true,
                };
                (address, owner, is_host)
            }
            &Memory::Device(address) => (address, owner_of(Some(device), address), false),
            Memory::Owned { .. } => return Ok(()),
        };
        if let Some(owner) = owner {
            let is_pinned =
                is_host && owner.note_copy(device, &range(address), extent.total_bytes());
            self.memory = Self::owned(Endpoint { address, is_host }, is_pinned, owner).memory;
        }
        Ok(())
    }

    /// The buffer that a prepared place lies in, and what a copy or a fill needs of it.
    pub(super) fn need(&self, extent: Extent, is_source: bool) -> Option<(&Buffer, Need)> {
        let Memory::Buffer { buffer, offset } = &self.memory else {
            return None;
        };
        let need = Need {
            range: *offset..offset + self.span(extent),
            // The gaps between a destination's rows must survive.
            is_read: is_source || !self.is_packed(extent),
        };
        (!extent.is_empty()).then_some((buffer, need))
    }

    pub(super) fn mark_written(&self, device: Device, extent: Extent) {
        if let Some((buffer, need)) = self.need(extent, false) {
            buffer.mark_written(device, need.range);
        }
    }

    /// Where a prepared place is for `device`.
    pub(super) fn side(&self, device: Device, extent: Extent) -> Result<Side> {
        let (address, is_host, is_pinned) = match &self.memory {
            Memory::Buffer { buffer, offset } => {
                (buffer.address_on(device)? + offset, false, false)
            }
            Memory::Allocation { .. } => unreachable!("`prepare` has replaced it"),
            Memory::Host(address) => (*address, true, false),
            Memory::Device(address) => (*address, false, false),
            Memory::Owned { at, is_pinned, .. } => (at.address, at.is_host, *is_pinned),
        };
        let (row_pitch, slice_pitch) = self.pitches(extent);
        Ok(Side {
            raw: GantryCopySide {
                address,
                row_pitch,
                slice_pitch,
            },
            is_host,
            is_pinned,
        })
    }
}

/// Whether `device` has to treat a range of an allocation as the host's memory.
fn is_on_host(allocation: &Allocation, device: Device, range: &Range<u64>) -> Result<bool> {
    let refuse = |rule: &str| {
        let message = format!("a copy on {device} {rule} {allocation:?}");
        Err(Error::new(ErrorKind::InvalidArgument, message))
    };
    let is_reached = allocation.is_reached_by(device);
    match allocation.kind() {
        _ if !covers(&allocation.range(), range) => refuse("goes beyond the"),
        MemoryKind::Device if !is_reached => refuse("cannot reach the"),
        MemoryKind::Mirrored => Ok(!is_reached || allocation.is_written_on_host(range)),
        _ => Ok(!is_reached),
    }
}
