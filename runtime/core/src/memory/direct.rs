//! Copies that the caller waits for at once, outside any queue.

use gantry_abi::*;
use gantry_trace::{Kind, Span};

use super::owner_of;
use crate::device::name_of_copy;
use crate::{Device, Result};

/// Up to this size, one thread's `memcpy` beats handing the copy to a plugin.
const INLINE_COPY_BYTES: u64 = 256 << 10;

impl Device {
    /// Copies `size` bytes between host or device addresses, and waits.
    ///
    /// # Safety
    ///
    /// Both ranges are valid on the sides that `direction` names.
    pub unsafe fn copy(
        self,
        direction: GantryCopyDirection,
        source: u64,
        destination: u64,
        size: u64,
    ) -> Result<()> {
        self.start()?;
        let shares_addresses = self.info().uses_host_memory();
        if size == 0 || (shares_addresses && source == destination) {
            return Ok(());
        }
        if shares_addresses && size <= INLINE_COPY_BYTES {
            let _span = Span::moving(Kind::Transfer, name_of_copy(direction), size);
            // SAFETY: the caller's promise, and this device's addresses are the host's.
            unsafe { std::ptr::copy(source as *const u8, destination as *mut u8, size as usize) };
            return Ok(());
        }
        let host = match direction {
            GANTRY_COPY_TO_DEVICE => Some(source),
            GANTRY_COPY_TO_HOST => Some(destination),
            _ => None,
        };
        let owner = host.and_then(|host| Some((owner_of(None, host)?, host..host + size)));
        let is_pinned = owner
            .as_ref()
            .is_some_and(|(owner, range)| owner.note_copy(self, range, size));
        let side = |address| GantryCopySide {
            address,
            row_pitch: size,
            slice_pitch: size,
        };
        let copy = GantryCopy {
            direction,
            source: side(source),
            destination: side(destination),
            row_bytes: size,
            rows: 1,
            slices: 1,
            flags: GANTRY_COPY_AWAITED | if is_pinned { GANTRY_COPY_PINNED } else { 0 },
            ..GantryCopy::empty()
        };
        // SAFETY: the caller's promise, and the stream is waited for.
        self.with_stream(|stream| unsafe { stream.copy(&copy) })
    }

    /// Copies `bytes` to a device address, and waits.
    ///
    /// # Safety
    ///
    /// The device has as many bytes at `address`.
    pub unsafe fn write(self, address: u64, bytes: &[u8]) -> Result<()> {
        let (source, size) = (bytes.as_ptr() as u64, bytes.len() as u64);
        // SAFETY: the caller's promise.
        unsafe { self.copy(GANTRY_COPY_TO_DEVICE, source, address, size) }
    }

    /// Copies from a device address into `bytes`, and waits.
    ///
    /// # Safety
    ///
    /// The device has as many bytes at `address`.
    pub unsafe fn read(self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let (destination, size) = (bytes.as_mut_ptr() as u64, bytes.len() as u64);
        // SAFETY: the caller's promise.
        unsafe { self.copy(GANTRY_COPY_TO_HOST, address, destination, size) }
    }
}
