//! The buffer in which one launch records its `printf` calls.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use gantry_core::abi::GANTRY_CAN_USE_HOST_MEMORY;
use gantry_core::{Buffer, Device, Result};
use gantry_os::fork::PerProcess;
use gantry_os::sync::Mutex;
use gantry_os::{above_standard_streams, limits};
use memmap2::{Advice, MmapOptions};

use super::Printer;
use super::exit::Unfinished;

/// What a launch gets when memory is short, and what `CL_DEVICE_PRINTF_BUFFER_SIZE` promises.
pub const LEAST_PRINTF_BUFFER_BYTES: u64 = 1 << 20;

/// On the host, only the pages that a kernel writes take memory.
const HOST_BUFFER_BYTES: u64 = 1 << 30;
/// The address space that a program's large buffers may take, where that costs nothing.
const FREE_ADDRESS_BYTES: u64 = 4 << 40;
/// Elsewhere they take at most this part of what the process may have.
const HOST_MEMORY_DIVISOR: u64 = 16;
/// One launch must not take it all from those behind it.
const FEWEST_LARGE_BUFFERS: u64 = 8;

const DEVICE_BUFFER_BYTES: u64 = 32 << 20;
/// A program's large buffers take at most this part of a device's own memory.
const DEVICE_MEMORY_DIVISOR: u64 = 32;

/// A large host buffer of which little was used. Mapping a new one costs more than a small launch.
static SPARE: PerProcess<Mutex<Option<Buffer>>> = PerProcess::new();

pub(super) struct Storage {
    pub buffer: Buffer,
    pub printer: Arc<Printer>,
    _unfinished: Unfinished,
}

impl Storage {
    pub fn take(device: Device, printer: Arc<Printer>) -> Result<Self> {
        let others = printer.buffers.load(Ordering::Relaxed);
        let large = if device.info().can(GANTRY_CAN_USE_HOST_MEMORY) {
            large_on_host(others)
        } else {
            large_on_device(device, others)
        };
        let buffer = large.map_or_else(|| unwritten(LEAST_PRINTF_BUFFER_BYTES), Ok)?;
        printer.buffers.fetch_add(1, Ordering::Relaxed);
        Ok(Self {
            buffer,
            printer,
            _unfinished: Unfinished::new(),
        })
    }

    /// Offers the buffer to the next launch. This one has ended, after writing `used` bytes.
    pub fn recycle(self, device: Device, used: u64) {
        let is_large = self.buffer.size() > LEAST_PRINTF_BUFFER_BYTES;
        if device.info().can(GANTRY_CAN_USE_HOST_MEMORY)
            && is_large
            && used <= LEAST_PRINTF_BUFFER_BYTES
        {
            let replaced = SPARE.lock().replace(self.buffer.clone());
            drop(replaced);
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        (self.printer.buffers).fetch_sub(1, Ordering::Relaxed);
    }
}

/// `others` is the number of the program's printing launches that have not ended.
fn large_on_host(others: u64) -> Option<Buffer> {
    static BUDGET: LazyLock<u64> = LazyLock::new(|| {
        if counts_untouched_memory() {
            limits::memory_bytes() / HOST_MEMORY_DIVISOR
        } else {
            FREE_ADDRESS_BYTES
        }
    });
    let size = (limits::memory_bytes() / 4)
        .min(HOST_BUFFER_BYTES)
        .min(*BUDGET / FEWEST_LARGE_BUFFERS);
    if size <= LEAST_PRINTF_BUFFER_BYTES || (others + 1) * size > *BUDGET {
        return None;
    }
    let spare = SPARE.lock().take();
    spare.or_else(|| map_pages(size))
}

/// True under `ulimit -v` or `ulimit -d`, and where Linux is set never to overcommit.
fn counts_untouched_memory() -> bool {
    let policy = above_standard_streams(|| std::fs::read("/proc/sys/vm/overcommit_memory"));
    limits::address_space_bytes().is_some() || policy.is_ok_and(|text| text.starts_with(b"2"))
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
    let buffer = unwritten(DEVICE_BUFFER_BYTES).ok()?;
    buffer.address_on(device).ok().map(|_| buffer)
}

fn unwritten(size: u64) -> Result<Buffer> {
    // SAFETY: the host reads only the header, which is filled in, and the records that it counts.
    unsafe { Buffer::uninitialised(size) }
}
