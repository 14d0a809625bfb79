//! The buffer in which one launch records its `printf` calls.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use gantry_core::abi::GANTRY_CAN_USE_HOST_MEMORY;
use gantry_core::{Buffer, Device};
use memmap2::{Advice, MmapOptions};

use crate::error::Result;
use crate::objects::Executable;

/// What a launch gets when memory is short, and what `CL_DEVICE_PRINTF_BUFFER_SIZE` promises.
pub(crate) const LEAST_BUFFER_BYTES: u64 = 1 << 20;

/// On the host, only the pages that a kernel writes take memory.
const HOST_BUFFER_BYTES: u64 = 1 << 30;
/// Keeps a long queue of launches from using up the address space.
const MAX_HOST_BUFFERS: u64 = 4096;

const DEVICE_BUFFER_BYTES: u64 = 32 << 20;
/// A program's large buffers take at most this part of a device's own memory.
const DEVICE_MEMORY_DIVISOR: u64 = 32;

pub(super) struct Storage {
    pub buffer: Buffer,
    pub executable: Arc<Executable>,
}

impl Storage {
    pub fn take(device: Device, executable: Arc<Executable>) -> Result<Self> {
        let others = executable.printf_buffers.load(Ordering::Relaxed);
        let large = if device.info().can(GANTRY_CAN_USE_HOST_MEMORY) {
            large_on_host(device, others)
        } else {
            large_on_device(device, others)
        };
        let buffer = large.map_or_else(|| Buffer::new(LEAST_BUFFER_BYTES), Ok)?;
        executable.printf_buffers.fetch_add(1, Ordering::Relaxed);
        Ok(Self { buffer, executable })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        (self.executable.printf_buffers).fetch_sub(1, Ordering::Relaxed);
    }
}

/// `others` is the number of the program's printing launches that have not ended.
fn large_on_host(device: Device, others: u64) -> Option<Buffer> {
    if others >= MAX_HOST_BUFFERS {
        return None;
    }
    let size = (device.info().memory_bytes / 4).clamp(LEAST_BUFFER_BYTES, HOST_BUFFER_BYTES);
    // Under `ulimit -v`, a smaller one may still be had.
    map_pages(size).or_else(|| map_pages(size.min(DEVICE_BUFFER_BYTES)))
}

fn map_pages(size: u64) -> Option<Buffer> {
    let mut options = MmapOptions::new();
    let mut pages = (options.len(size as usize).no_reserve_swap().map_anon()).ok()?;
    // Clearing a huge page takes longer than most printing launches. Only speed depends on this.
    let _ = pages.advise(Advice::NoHugePage);
    // SAFETY: the pages are unmapped only when the buffer is destroyed.
    let buffer = unsafe { Buffer::over_host_memory(pages.as_mut_ptr(), size) };
    buffer.on_destroy(move || drop(pages));
    Some(buffer)
}

fn large_on_device(device: Device, others: u64) -> Option<Buffer> {
    if others * DEVICE_BUFFER_BYTES > device.info().memory_bytes / DEVICE_MEMORY_DIVISOR {
        return None;
    }
    let buffer = Buffer::new(DEVICE_BUFFER_BYTES).ok()?;
    buffer.address_on(device).ok().map(|_| buffer)
}
