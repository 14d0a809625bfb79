//! Work that the caller waits for at once, outside any queue.

use gantry_abi::*;
use gantry_trace::{Kind, Span};

use super::activity::name_of_copy;
use super::stream::Stream;
use crate::work::{Staging, Submission, add_plain_copy};
use crate::{Device, Operation, Result};

/// Up to this size, one thread's `memcpy` beats handing the copy to a plugin.
const INLINE_COPY_BYTES: u64 = 256 << 10;

impl Device {
    /// Runs operations in order and waits for them, without the cost of a queue and events. They
    /// are not ordered with any queue's commands.
    pub fn execute(self, operations: &mut [Operation]) -> Result<()> {
        self.start()?;
        for operation in operations.iter_mut() {
            operation.prepare(self)?;
        }
        let mut staging = Staging::default();
        let outcome = self.with_stream(|stream| {
            let mut submission = Submission {
                stream,
                staging: &mut staging,
                is_awaited: true,
            };
            submission.add_all(operations)
        });
        if self.is_abandoned() {
            // The device may still use them.
            std::mem::forget((staging, operations.to_vec()));
        }
        outcome
    }

    /// Lends `add` an idle stream, and waits for what it added, even if it failed half-way.
    pub(crate) fn with_stream(self, add: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let spare = self.0.spare_streams.lock().pop();
        let stream = spare.map_or_else(|| Stream::new(self, false), Ok)?;
        let added = add(&stream);
        stream.drain()?;
        self.0.spare_streams.lock().push(stream);
        added
    }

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
        let shares_addresses = self.info().can(GANTRY_CAN_USE_HOST_MEMORY);
        if size == 0 || (shares_addresses && source == destination) {
            return Ok(());
        }
        if shares_addresses && size <= INLINE_COPY_BYTES {
            let _span = Span::moving(Kind::Transfer, name_of_copy(direction), size);
            // SAFETY: the caller's promise, and this device's addresses are the host's.
            unsafe { std::ptr::copy(source as *const u8, destination as *mut u8, size as usize) };
            return Ok(());
        }
        self.with_stream(|stream| add_plain_copy(stream, direction, source, destination, size))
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
